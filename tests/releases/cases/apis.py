"""Runs that page, keep cookies or use an OpenAPI document. Releases from 0.4.0 on can make them."""

from tests.fakes.service import Reply
from tests.releases.cases.control import fail, resume
from tests.releases.cases.effects import model
from tests.releases.stage import Case

DOCUMENTED = {
    "connections": model()
    + '\nShop: {type: http, base_url: "http://service.invalid", openapi: shop.yaml, cookies: true}',
    "files": {
        "shop.yaml": """
            openapi: 3.0.3
            paths:
              /refunds: {post: {operationId: refund, parameters: [{name: amount, in: query, schema: {type: integer}}]}}
        """
    },
}
CASES = {
    "paged": Case(
        """
        operations:
          Main:
            steps:
              - http: {connection: Api, path: /list, paginate: {items: "IfNull(Page.data, Array())", url: Page.next}}
        """,
        replies={"/list": [Reply({"data": [1, 2], "next": "?page=2"}), 503]},
        stop=fail,
        go_on=resume,
    ),
    "documented": Case(
        """
        operations:
          Main:
            steps:
              - http: {connection: Shop, operation: refund, with: {amount: 5}}
              - agent: {connection: Model, model: refund, prompt: Refund it., tools: [api: Shop]}
        """,
        replies={"/refunds": [Reply({"id": 1}, headers={"Set-Cookie": "session=made-up-session"})]},
        **DOCUMENTED,
    ),
}
# Before 0.4.0, the nested data was sent as JSON text.
FORMS = {
    "nested-form": Case(
        """
        operations:
          Main:
            steps:
              - {http: {connection: Api, method: POST, path: /charge, form: {metadata: {order: 7}}}, save: charged}
              - approval: Go on?
              - script: $charged
        """,
        is_recorded=False,
    )
}
