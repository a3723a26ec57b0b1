"""Projects and locators that the browser tests share."""

import pytest
from playwright.sync_api import expect

BIG_ID = "9007199254740993123"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>&amp;</b>"
SHOP = """
    operations:
      Refund:
        inputs:
          order: {type: integer}
          lines: {type: array, items: {type: integer}, default: []}
          speed: {enum: [slow, fast], default: slow}
        steps:
          - {name: look it up, http: {connection: Api, path: /order}}
          - {name: ask, approval: "Refund order {{ order }}?"}
          - name: pay
            http: {connection: Api, method: POST, path: /refund, json: {order: "{{ order }}", lines: "{{ lines }}"}}
        on_failure: Apologise
      Apologise:
        steps: [log: so sorry]
"""
SHIPPING = """
    operations:
      Ship:
        steps: [{name: send, http: {connection: Api, method: POST, path: /ship}}]
        on_failure: Undo
      Undo:
        steps: [{name: take back, http: {connection: Api, method: POST, path: /undo}}]
"""
AGENT = """
    connections:
      Model: {type: openai, base_url: "URL", api_key: KEY}
      Api: {type: http, base_url: "SERVICE"}
    operations:
      Ask:
        inputs: {question: {type: string}}
        steps:
          - agent: {connection: Model, model: scripted, system: Be brief., prompt: "{{ question }}", tools: [Find]}
      Find:
        inputs: {key: {}}
        steps: [http: {connection: Api, path: /find}]
"""


def row(page, name):
    return page.get_by_role("treeitem", name=name)


def open_row(page):
    return page.get_by_role("treeitem", selected=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("Tab does not reach it")
