"""History that is brought in from elsewhere."""

from typing import Annotated

from fastapi import Body, HTTPException, Query, Request
from pydantic import BaseModel

from linklens.api.guarded_route import DataRoute, grant_of, guarded_router, needs
from linklens.api.parameters import End, NetworkName, Start
from linklens.api.service import in_turn, service_of
from linklens.api.submissions import BATCH_EXAMPLE, Batch
from linklens.monitor.intake import rebuild
from linklens.monitor.intake.windows import ImportResult

router = guarded_router("History", DataRoute)


class Deletion(BaseModel):
    deleted: int


@router.post("/v1/networks/{name}/import", openapi_extra=needs("write"))
async def import_windows(
    request: Request,
    name: NetworkName,
    batch: Annotated[Batch, Body(openapi_examples={"batch": BATCH_EXAMPLE})],
    replace: Annotated[bool, Query(description="Overwrite imported windows. Needs the admin scope.")] = False,
) -> ImportResult:
    """Store a page of history. Overlaps are skipped and counted, and its incidents page nobody."""
    if replace and not grant_of(request).includes("admin"):
        raise HTTPException(403, "replace: needs a token with the scope admin")
    blocks = batch.blocks()
    return await in_turn(
        request, name, lambda monitor: monitor.windows.import_history(blocks, replace), create=True
    )


@router.post("/v1/networks/{name}/import/finish", status_code=204, openapi_extra=needs("write"))
async def finish_import(request: Request, name: NetworkName) -> None:
    """Rebuild the model now, if imported windows lie behind it. Otherwise it follows in the background."""
    await rebuild.rebuild(service_of(request).registry, name)


@router.delete("/v1/networks/{name}/import")
async def delete_imported_windows(
    request: Request, name: NetworkName, start: Start = None, end: End = None
) -> Deletion:
    """Delete imported windows, and rebuild the model from the rest. Live windows stay."""
    registry = service_of(request).registry
    deleted = await registry.run(name, lambda monitor: rebuild.forget_imports(monitor, start, end))
    await rebuild.rebuild(registry, name)
    return Deletion(deleted=deleted)
