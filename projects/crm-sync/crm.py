# /// script
# dependencies = ["fastapi", "python-multipart", "uvicorn"]
# ///
"""A stand-in CRM, which pages its contacts and replaces each refresh token that is used."""

import secrets
from typing import Annotated

from fastapi import Depends, FastAPI, Form, HTTPException, Query
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel


class Change(BaseModel):
    name: str
    email: str | None = None


class Contact(Change):
    id: int
    revision: int


class Page(BaseModel):
    data: list[Contact]
    next: int | None


def make_crm() -> FastAPI:
    crm = FastAPI(title="CRM", generate_unique_id_function=lambda route: route.name)
    contacts = {n: Contact(id=n, revision=n, name=f"Customer {n}", email=f"C{n}@example.com") for n in range(1, 251)}
    contacts[77].email = None
    refresh_tokens, access_tokens = {"first-token"}, set()

    def signed_in(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
        if given.credentials not in access_tokens:
            raise HTTPException(401)

    @crm.post("/token", include_in_schema=False)
    def token(refresh_token: Annotated[str, Form()]) -> dict[str, str]:
        # Any token of this form is taken after a restart, which has forgotten the latest one.
        if refresh_token not in refresh_tokens and (access_tokens or not refresh_token.startswith("next-")):
            raise HTTPException(400, "invalid_grant")
        refresh_tokens.clear()
        refresh_tokens.add(refresh := f"next-{secrets.token_hex()}")
        access_tokens.add(access := secrets.token_hex())
        return {"access_token": access, "refresh_token": refresh}

    @crm.get("/contacts", dependencies=[Depends(signed_in)])
    def list_contacts(after_revision: int = 0, limit: Annotated[int, Query(ge=1, le=100)] = 20) -> Page:
        """The contacts that have changed, oldest change first."""
        changed = sorted((c for c in contacts.values() if c.revision > after_revision), key=lambda c: c.revision)
        return Page(data=changed[:limit], next=changed[limit - 1].revision if len(changed) > limit else None)

    @crm.put("/contacts/{id}", dependencies=[Depends(signed_in)])
    def save_contact(id: int, change: Change) -> Contact:
        contacts[id] = Contact(id=id, revision=1 + max(c.revision for c in contacts.values()), **change.model_dump())
        return contacts[id]

    return crm


if __name__ == "__main__":
    import uvicorn

    uvicorn.run(make_crm(), port=8730)
