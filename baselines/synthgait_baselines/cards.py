"""The model card that a run writes beside its weights."""

import json
import re
from pathlib import Path

from huggingface_hub import ModelCard, ModelCardData

from synthgait_baselines.checkpoint import Baseline
from synthgait_data.files import atomic_write

RESEARCH_ONLY = "For research only. This is not a medical device, and its output is not a diagnosis."

_TEMPLATE = """---
{{ card_data }}
---
# {{ name }}

A model for gait analysis, trained with synthgait-data. {{ research_only }}

```python
from synthgait_baselines import {{ name }}

model = {{ name }}.from_pretrained("path/to/this/folder")
```

## Limits
{% if rendered -%}
It was trained on rendered figures. Its validation figures say nothing about video of real people.
{%- else -%}
Check it on your own population, cameras and clothing before you rely on it.
{%- endif %}
The terms of its training data, which are in the record below, may restrict its use and its sharing.

## Validation
{% if figures -%}
After {{ provenance.epochs }} of at most {{ provenance.schedule.epochs }} epochs, on \
{{ provenance.validation_data.videos }} held-out videos. Correlations are for the preferred views.

| figure | value |
| --- | ---: |
{% for figure, value in figures.items() -%}
| {{ figure }} | {{ "undefined" if value is none else "%.3f" % value }} |
{% endfor -%}
{% else -%}
It was not validated.
{% endif %}
## Record
{{ fence }}json
{{ record }}
{{ fence }}

The method is from {{ paper }}.
"""


def write_card(model: Baseline, folder: Path) -> None:
    provenance = model.provenance
    # Users' names and terms stand only inside a code block that they cannot close.
    record = json.dumps(
        {k: v for k, v in provenance.items() if k != "validation"}, indent=2, ensure_ascii=False
    )
    card = ModelCard.from_template(
        ModelCardData(library_name="synthgait-data", license="other", tags=["gait", model.kind]),
        template_str=_TEMPLATE,
        name=type(model).__name__,
        paper=model.paper,
        research_only=RESEARCH_ONLY,
        rendered="render" in provenance["data"]["backends"],
        provenance=provenance,
        figures=provenance["validation"],
        record=record,
        fence="```" + max(re.findall("`*", record), key=len),
    )
    with atomic_write(folder / "README.md") as file:
        file.write(str(card).encode())
