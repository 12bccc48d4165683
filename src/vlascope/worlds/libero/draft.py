"""Draft quality: a model made cheap to draw in software. Only the renderer sees it, so physics is untouched."""

from typing import Any

import numpy as np

CELL = 0.012  # metres; vertices that share a cell merge
LARGE_MESH = 0.6  # metres; furniture gets cells three times as wide
SMALL_MESH_FACES = 1500
TEXTURE_SIDE = 512
_TEXTURE_2D = 0


def simplify(model: Any) -> None:
    model.vis.quality.offsamples = 0
    model.vis.quality.shadowsize = 0
    for mesh in np.flatnonzero(model.mesh_facenum >= SMALL_MESH_FACES).tolist():
        _merge_vertices(model, mesh)
    for texture in np.flatnonzero(model.tex_type == _TEXTURE_2D).tolist():
        _shrink_texture(model, texture)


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


def _shrink_texture(model: Any, texture: int) -> None:
    shape = int(model.tex_height[texture]), int(model.tex_width[texture]), int(model.tex_nchannel[texture])
    stride = -(-max(shape[:2]) // TEXTURE_SIDE)
    storage = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)]
    texels = storage.reshape(shape)[::stride, ::stride].copy()
    storage[: texels.size] = texels.ravel()
    model.tex_height[texture], model.tex_width[texture] = texels.shape[:2]
