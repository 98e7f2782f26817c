"""The index as an Arrow table and as Parquet: one row a sample, with where its members lie."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from synthgait_data.errors import DataError
from synthgait_data.shards.manifest import FORMAT_VERSION, Shard, check_version
from synthgait_data.shards.rows import SCHEMA, Row

_METADATA_KEY = b"synthgait"


def index_table(rows: Sequence[Row]) -> pa.Table:
    """The standard columns, then each other key of any row, null where a row lacks it."""
    table = pa.table(
        {field.name: pa.array([row.get(field.name) for row in rows], field.type) for field in SCHEMA}
    )
    for name in sorted({name for row in rows for name in row} - set(SCHEMA.names)):
        table = table.append_column(name, json_column([row.get(name) for row in rows]))
    return table


def json_column(values: list[Any]) -> pa.Array:
    """JSON values in their own Arrow type where they share one, and as JSON text otherwise."""
    try:
        array = pa.array(values)
        if _storable(array.type):
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return pa.array([None if value is None else json.dumps(value) for value in values], pa.json_())


def _storable(arrow_type: pa.DataType) -> bool:
    """Parquet cannot hold a struct without fields."""
    if pa.types.is_struct(arrow_type) and not arrow_type.num_fields:
        return False
    return all(_storable(arrow_type.field(i).type) for i in range(arrow_type.num_fields))


def index_to_bytes(table: pa.Table, shards: Iterable[Shard]) -> bytes:
    """Parquet that records which shards it describes, by their checksums."""
    about = {"format": FORMAT_VERSION, "shards": {shard.path: shard.sha256 for shard in shards}}
    output = pa.BufferOutputStream()
    table = table.replace_schema_metadata({_METADATA_KEY: json.dumps(about)})
    pq.write_table(
        table, output, compression="zstd", write_page_checksum=True, use_compliant_nested_type=False
    )
    return output.getvalue().to_pybytes()


def index_from_bytes(data: bytes, name: str) -> tuple[pa.Table, dict[str, str]]:
    """The table, and the SHA-256 of each shard that it describes, by path."""
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
        about = json.loads(table.schema.metadata[_METADATA_KEY])
        check_version(about["format"], name)
        for field in SCHEMA:
            if field.name not in table.column_names:  # written before the column was
                table = table.append_column(field, pa.nulls(len(table), field.type))
        return table.replace_schema_metadata(None), about["shards"]
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(f"{name} is damaged or is not a synthgait index.") from error
