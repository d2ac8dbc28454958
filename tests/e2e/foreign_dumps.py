"""Rewrites our dumps as MNN and qnn-net-run would have saved the same tensors."""

import re

import numpy as np

from tests.e2e.program import read_dump

MNN_COLUMNS = [
    "index",
    "name",
    "file",
    "data_type",
    "dimensions",
    "quant_encoding",
    "scale",
    "offset",
]


def executions(dump):
    for number in range(len(list(dump.glob("manifest_*.tsv")))):
        yield number, [r for r in read_dump(dump, number).values() if r["backend"] != "input"]


def as_mnn(dump, folder, outputs_first=()):
    """Helpers stay, as MNN's own steps inside a layer do."""
    folder.mkdir()
    for number, rows in executions(dump):
        rows.sort(key=lambda row: row["name"] not in outputs_first)
        lines = ["\t".join(MNN_COLUMNS)]
        for index, row in enumerate(rows):
            name = f"t{3 * index + 100}"
            file = f"execution_{number:06d}_tensor_{index:04d}_{name}.raw"
            (folder / file).write_bytes((dump / row["file"]).read_bytes())
            renamed = row | {"index": str(index), "name": name, "file": file}
            lines.append("\t".join(renamed[column] for column in MNN_COLUMNS))
        (folder / f"manifest_{number:06d}.tsv").write_text("\n".join(lines) + "\n")
    return folder


def widen(values):
    """As HTP does: a float16 that is not zero becomes the float32 just beyond it."""
    wide = values.astype(np.float32)
    if values.dtype != np.float16:
        return wide
    beyond = np.nextafter(wide, np.copysign(np.float32(np.inf), wide))
    beyond = np.where(abs(wide) < 2.0**-14, wide + np.copysign(np.float32(2.0**-37), wide), beyond)
    return np.where(wide == 0, wide, beyond)


def as_net_run(dump, folder, native=None, only=None):
    """`native` is the suffix of files that keep their type; by default they hold float32."""
    for number, rows in executions(dump):
        result = folder / f"Result_{number}"
        result.mkdir(parents=True)
        for row in rows:
            if row["helper"] == "1" or (only and row["name"] not in only):
                continue
            values = row["values"]
            if row["layout"] == "channels_last":
                values = np.moveaxis(values, 1, -1)
            if native is None:
                values = widen(values)
                if float(row["scale"]):
                    values = (values + np.float32(row["offset"])) * np.float32(row["scale"])
            stem = re.sub(r"^(?=\d)|\W", "_", row["name"], flags=re.ASCII)
            values.tofile(result / f"{stem}{native or ''}.raw")
    return folder
