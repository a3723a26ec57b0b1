"""What OpenAI's two formats share: the address, authentication and Azure's forms."""

from operations.models.providers.base import Provider, Settings


class OpenAIPlatform(Provider):
    vendor = "openai"
    base_url = "https://api.openai.com/v1"

    def headers(self, api_key: str | None, api_version: str = "") -> dict[str, str]:
        if not api_key:
            return {}
        return {"api-key": api_key} if api_version else {"Authorization": f"Bearer {api_key}"}


def platform_endpoint(settings: Settings, path: str) -> tuple[str, dict[str, str]]:
    if not settings.api_version:
        return path, {}
    # Azure's portal shows the resource's address without `/openai`.
    return path if settings.base_path else f"/openai{path}", {"api-version": settings.api_version}
