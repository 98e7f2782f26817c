"use strict";
// Text from a dataset only ever becomes text nodes.
const PAGE_SIZE = 12, BINS = 24, STRIKE_SHOWN_S = 0.25;
const COLOURS = { left: "#2f9bff", right: "#ff8a2b", middle: "#e8e8e8" };
const $ = (id) => document.getElementById(id);
const content = JSON.parse($("content").textContent);
const everyRow = content.keys.map((_, row) => row);
const tiles = new Map();
let matching = everyRow, page = 0;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Filters. Each gives a test of a row's number, or null while it is not set.

function searchFilter() {
  const keys = content.keys.map((key) => key.toLowerCase());
  return {
    test() {
      const text = $("search").value.trim().toLowerCase();
      return text ? (row) => keys[row].includes(text) : null;
    },
  };
}

function groupFilter({ name, names, codes }) {
  const options = names.map((text, code) => new Option(text, code));
  const select = element("select", { name }, new Option("all", ""), ...options);
  $("groups").append(element("label", {}, name, select));
  return {
    test() {
      const code = select.selectedIndex - 1;
      return code < 0 ? null : (row) => codes[row] === code;
    },
  };
}

function measureFilter({ name, values }) {
  const known = values.filter((value) => value !== null);
  const least = known.reduce((a, b) => Math.min(a, b)), most = known.reduce((a, b) => Math.max(a, b));
  const step = (most - least) / BINS || 1;
  const countsOf = (rows) => {
    const counts = Array(BINS).fill(0);
    for (const row of rows) {
      if (values[row] !== null) counts[Math.min(BINS - 1, Math.floor((values[row] - least) / step))]++;
    }
    return counts;
  };
  const [low, high] = [["from", least], ["to", most]].map(([end, value]) =>
    element("input", { type: "number", step: "any", placeholder: +value.toPrecision(4), ariaLabel: `${name} ${end}` }));
  const all = countsOf(everyRow), peak = Math.max(...all);
  const bars = all.map((count, bin) => {
    const [from, to] = [bin, bin + 1].map((edge) => +(least + edge * step).toPrecision(6));
    const onclick = () => {
      [low.value, high.value] = [bin ? from : "", bin < BINS - 1 ? to : ""];
      applyFilters();
    };
    const bar = element("div", { title: `${from} to ${to}: ${count}`, onclick }, element("span"));
    bar.style.height = count ? `${Math.max(4, (100 * count) / peak)}%` : 0;
    return bar;
  });
  $("measures").append(element("fieldset", {}, element("legend", {}, name),
    element("div", { className: "bars" }, ...bars), element("div", { className: "ends" }, low, high)));
  return {
    test() {
      const [from, to] = [low.valueAsNumber, high.valueAsNumber];
      if (isNaN(from) && isNaN(to)) return null;
      return (row) => values[row] !== null && !(values[row] < from) && !(values[row] > to);
    },
    show(rows) {
      countsOf(rows).forEach((count, bin) => (bars[bin].firstChild.style.height = `${(100 * count) / (all[bin] || 1)}%`));
    },
  };
}

const filters = [searchFilter(), ...content.groups.map(groupFilter), ...content.measures.map(measureFilter)];

function applyFilters() {
  const tests = filters.map((filter) => filter.test()).filter(Boolean);
  matching = everyRow.filter((row) => tests.every((test) => test(row)));
  filters.forEach((filter) => filter.show?.(matching));
  $("count").textContent = `${matching.length.toLocaleString("en")} of ${everyRow.length.toLocaleString("en")} rows`;
  showPage(0);
}

// The grid. A tile asks for its row once it is on the screen.

const onScreen = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) {
      onScreen.unobserve(target);
      tiles.get(+target.dataset.row)?.load();
    }
  }
});

function showPage(number) {
  const pages = Math.max(1, Math.ceil(matching.length / PAGE_SIZE));
  page = number;
  $("page").textContent = `${page + 1} / ${pages.toLocaleString("en")}`;
  $("previous").disabled = page === 0;
  $("next").disabled = page === pages - 1;
  const rows = matching.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  for (const [row, tile] of tiles) {
    if (!rows.includes(row)) {
      tile.close();
      tiles.delete(row);
    }
  }
  for (const row of rows) if (!tiles.has(row)) tiles.set(row, new Tile(row));
  $("grid").replaceChildren(...rows.map((row) => tiles.get(row).article));
}

class Tile {
  constructor(row) {
    this.row = row;
    this.closing = new AbortController();
    this.stage = element("div", { className: "stage", title: "Click to pause" });
    this.details = element("details", {}, element("summary", {}, content.keys[row]));
    this.article = element("article", {}, this.stage, this.details);
    this.article.dataset.row = row;
    onScreen.observe(this.article);
  }

  async load() {
    const { signal } = this.closing;
    try {
      this.data = content.rows?.[this.row] ?? (await (await fetch(`rows/${this.row}`, { signal })).json());
    } catch {
      this.data = { fields: [], error: "No answer. Is synthgait preview still running?" };
    }
    if (signal.aborted) return;
    const { fields, prompt, error, video, joints, is_copy } = this.data;
    const entries = fields.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
    this.details.append(element("dl", {}, ...entries));
    const groups = content.groups.slice(0, 4).map(({ name, names, codes }) => `${name} ${names[codes[this.row]]}`);
    const labels = content.measures.slice(0, 2).flatMap(({ name }) => fields.filter((field) => field[0] === name));
    const brief = [...groups, ...labels.map((field) => field.join(" ")), ...(is_copy ? ["shown as a small copy"] : [])];
    for (const text of [brief.join(" · "), prompt]) if (text) this.article.append(element("p", {}, text));
    if (error || !(video || joints)) return this.fail(error ?? "This row has no video.");
    if (video) this.addVideo(video);
    else this.addClock();
    this.canvas = this.stage.appendChild(element("canvas"));
  }

  addVideo(base64) {
    const text = atob(base64), bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
    const onerror = () => this.fail("This browser cannot play H.264 video.");
    const video = (this.video = element("video", { src, muted: true, loop: true, autoplay: true, playsInline: true, onerror }));
    this.stage.append(video);
    this.stage.onclick = () => (video.paused ? video.play() : video.pause());
    // currentTime runs ahead of the picture when decoding falls behind.
    let shownAt = 0;
    const onFrame = (_, { mediaTime }) => {
      shownAt = mediaTime;
      video.requestVideoFrameCallback(onFrame);
    };
    video.requestVideoFrameCallback(onFrame);
    this.time = () => shownAt;
  }

  addClock() {
    let start = performance.now(), pausedAt = null;
    this.time = () => (((pausedAt ?? performance.now()) - start) / 1000) % (this.data.times.at(-1) + 1 / 30);
    this.stage.onclick = () => {
      if (pausedAt !== null) start += performance.now() - pausedAt;
      pausedAt = pausedAt === null ? performance.now() : null;
    };
  }

  fail(message) {
    this.canvas = null;
    this.stage.replaceChildren(element("p", { role: "alert" }, message));
  }

  close() {
    this.closing.abort();
    onScreen.unobserve(this.article);
    if (this.video) URL.revokeObjectURL(this.video.src);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.stage;
    const time = this.time(), frame = Math.max(0, this.data.times.findLastIndex((at) => at <= time + 1e-3));
    const state = [frame, width, $("overlay").checked].join();
    if (state === this.drawn) return;
    this.drawn = state;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (this.data.in_space) drawInSpace(pen, this.data, frame, width, height);
    else if ($("overlay").checked) drawOverlay(pen, this.data, frame, width, height);
  }
}

// Drawing. Sizes are in CSS pixels.

function line(pen, colour, width, from, to) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineCap: "round" });
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
}

function drawBones(pen, { parents, names }, points, width) {
  points.forEach((point, joint) => {
    const colour = COLOURS[names[joint].split("_")[0]] ?? COLOURS.middle;
    if (point) line(pen, colour, width, point, points[parents[joint]] ?? [point[0] + 0.1, point[1]]);
  });
}

function drawOverlay(pen, data, frame, width, height) {
  const scale = Math.min(width / data.size[0], height / data.size[1]);
  const place = ([x, y]) =>
    x === null || y === null ? null : [width / 2 + (x - data.size[0] / 2) * scale, height / 2 + (y - data.size[1] / 2) * scale];
  const points = data.joints?.[frame].map(place), box = data.boxes?.[frame];
  if (points) drawBones(pen, data, points, 1.5);
  else if (box && !box.includes(null)) {
    pen.strokeStyle = COLOURS.middle;
    pen.strokeRect(...place(box), (box[2] - box[0]) * scale, (box[3] - box[1]) * scale);
  }
  if (!data.strikes.left.length && !data.strikes.right.length) return;

  const now = data.times[frame], end = data.times.at(-1), across = (time) => 8 + ((width - 16) * time) / (end || 1);
  pen.fillStyle = "#000a";
  pen.fillRect(0, height - 14, width, 14);
  for (const [side, times] of Object.entries(data.strikes)) {
    for (const time of times.filter((time) => time >= 0 && time <= end)) {
      line(pen, COLOURS[side], 3, [across(time), height - 10], [across(time), height - 4]);
      if (now < time || now - time > STRIKE_SHOWN_S) continue;
      const ankle = points?.[data.names.indexOf(`${side}_ankle`)] ?? [across(time), height - 7];
      pen.beginPath();
      pen.lineWidth = 2;
      pen.arc(...ankle, 7, 0, 2 * Math.PI);
      pen.stroke();
    }
  }
  line(pen, COLOURS.middle, 1, [across(now), height - 14], [across(now), height]);
}

// A skeleton from its right and from the front, seen by cameras that move with it. z is up.
function drawInSpace(pen, data, frame, width, height) {
  const [first, last, root] = [data.joints[0][0], data.joints.at(-1)[0], data.joints[frame][0]];
  const travel = [last[0] - first[0], last[1] - first[1]], distance = Math.hypot(...travel);
  const ahead = distance > 0.3 ? travel.map((part) => part / distance) : [0, 1];
  data.floor ??= data.joints.map((pose) => Math.min(...pose.map((point) => point[2]))).sort((a, b) => a - b)[data.joints.length >> 1];
  const scale = height / 2.2, ground = height - 18;
  const along = (point, axis) => point[0] * axis[0] + point[1] * axis[1];
  for (const [title, axis, centre] of [["side", ahead, 0.33 * width], ["front", [-ahead[1], ahead[0]], 0.8 * width]]) {
    const place = (point) => [centre + (along(point, axis) - along(root, axis)) * scale, ground - (point[2] - data.floor) * scale];
    drawBones(pen, data, data.joints[frame].map(place), 2.5);
    Object.assign(pen, { fillStyle: "#999", font: "11px sans-serif", textAlign: "center" });
    pen.fillText(title, centre, 14);
  }
  line(pen, "#555", 1, [0, ground + 3], [width, ground + 3]);
  for (let x = -((along(root, ahead) + 100) % 0.5) * scale; x < 0.62 * width; x += 0.5 * scale) {
    line(pen, "#555", 1, [x, ground + 3], [x, ground + 9]);
  }
}

function animate() {
  for (const tile of tiles.values()) if (tile.canvas) tile.draw();
  requestAnimationFrame(animate);
}

let typing;
document.querySelector("aside").oninput = ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.tagName === "SELECT" ? 0 : 200);
};
$("previous").onclick = () => showPage(page - 1);
$("next").onclick = () => showPage(page + 1);
$("reset").onclick = () => {
  for (const input of document.querySelectorAll("aside :is(input, select)")) input.value = "";
  applyFilters();
};
applyFilters();
animate();
