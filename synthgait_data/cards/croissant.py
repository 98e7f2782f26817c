"""Croissant 1.0 metadata: the files with their checksums, and the index's plain columns as records."""

import re
from typing import Any

import pyarrow as pa

from synthgait_data.cards.facts import Facts
from synthgait_data.shards.manifest import INDEX_NAME, Manifest

_TERMS = (
    "citeAs column equivalentProperty extract field fileProperty fileObject fileSet format includes "
    "isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace "
    "samplingRate separator source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_TYPES = {
    pa.string(): "sc:Text",
    pa.int64(): "sc:Integer",
    pa.float64(): "sc:Float",
    pa.bool_(): "sc:Boolean",
}


def croissant(manifest: Manifest, facts: Facts, schema: pa.Schema) -> dict[str, Any]:
    files = [(file, "application/x-tar") for file in manifest.shards]
    stated = {"url": facts.homepage, "citeAs": facts.citation}
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": re.sub(r"[^A-Za-z0-9_.-]+", "_", manifest.name)[:200] or "dataset",
        "description": manifest.description or facts.summary or manifest.name,
        "license": manifest.terms,
        **{name: value for name, value in stated.items() if value},
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": file.path,
                "name": file.path,
                "contentUrl": file.path,
                "contentSize": f"{file.size_bytes} B",
                "encodingFormat": kind,
                "sha256": file.sha256,
            }
            for file, kind in [(manifest.index, "application/x-parquet"), *files]
            if file
        ],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": "samples",
                "name": "samples",
                "description": "One record a sample. Its members in the shards are named after its key.",
                "key": {"@id": "samples/key"},
                "field": [
                    _field(field, place, facts) for place, field in enumerate(schema) if field.type in _TYPES
                ],
            }
        ],
    }


def _field(field: pa.Field, place: int, facts: Facts) -> dict[str, Any]:
    unit, meaning = facts.meaning(field.name)
    # A user's heading may hold anything, and an id may not.
    name = field.name if re.fullmatch(r"\w{1,200}", field.name, re.ASCII) else f"column-{place}"
    return {
        "@type": "cr:Field",
        "@id": f"samples/{name}",
        "name": name,
        "description": meaning + (f" Unit: {unit}." if unit else ""),
        "dataType": _TYPES[field.type],
        "source": {"fileObject": {"@id": INDEX_NAME}, "extract": {"column": field.name}},
    }
