"""Draft quality: a model made cheap to draw in software. Only the renderer sees it, so physics is untouched."""

import io
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from vlascope.digests import digest
from vlascope.worlds.libero.stock import mujoco

CELL = 0.012  # metres; vertices that share a cell merge
LARGE_MESH = 0.6  # metres; furniture gets cells three times as wide
SMALL_MESH_FACES = 1500
TEXTURE_SIDE = 512


def compile_draft(xml: str) -> Any:
    root, shrunk = ElementTree.fromstring(xml), {}
    for texture in root.iterfind(".//texture[@type='2d'][@file]"):
        file = texture.attrib["file"]
        shrunk[name := f"{digest(file)}.png"] = _shrunk(file)  # MuJoCo may keep an asset by its name, across scenes
        texture.set("file", name)
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"), shrunk)
    model.vis.quality.offsamples = 0
    model.vis.quality.shadowsize = 0
    for mesh in np.flatnonzero(model.mesh_facenum >= SMALL_MESH_FACES).tolist():
        _merge_vertices(model, mesh)
    return model


def _merge_vertices(model: Any, mesh: int) -> None:
    """Software rendering pays by the triangle, whatever the picture's size."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    cell = CELL * (3 if np.ptp(vertices, axis=0).max() >= LARGE_MESH else 1)
    cells = np.floor((vertices - vertices.min(axis=0)) / cell).astype(int)
    cell_ids = np.ravel_multi_index(cells.T, cells.max(axis=0) + 1)
    _, representative, cell_of_vertex = np.unique(cell_ids, return_index=True, return_inverse=True)

    span = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    faces = representative[cell_of_vertex][model.mesh_face[span]]
    has_area = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    model.mesh_face[span] = faces
    for table in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
        table[span][: has_area.sum()] = table[span][has_area]
    model.mesh_facenum[mesh] = has_area.sum()


def _shrunk(file: str) -> bytes:
    """Before compiling, which copies a texture several times."""
    with Image.open(file) as picture:
        stride, saved = -(-max(picture.size) // TEXTURE_SIDE), io.BytesIO()
        texels = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))[::stride, ::stride]
    Image.fromarray(texels).save(saved, "PNG", compress_level=0)
    return saved.getvalue()
