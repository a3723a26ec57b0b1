"""The language server in a real Neovim, which is set up as the manual says."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.slow

PROJECT = """
    variables: {team: support}
    operations:
      Main:
        steps:
          - script: '$a = "😀😀😀"; RunOperation("<TAG>operation:Send Mail</TAG>")'
"""
MAIL = 'Send Mail:\r\n  description: Tells the team.\r\n  steps: [log: "é😀 {{ team }}"]\r\n'.encode("utf-8-sig")
SESSION = r"""
local seen = {}
local function wait(test) assert(vim.wait(60000, test, 10), debug.traceback("it did not happen")) end
local function count() return #vim.diagnostic.get(0) end
local function put(number, text) vim.api.nvim_buf_set_lines(0, number - 1, number, false, { text }) end
local function ask(method, word, more)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(word, "e") > 0, word)
  local client = vim.lsp.get_clients({ name = "studiolo" })[1]
  local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, client.offset_encoding), more or {})
  local reply = client:request_sync("textDocument/" .. method, params, 60000)
  return reply.result or reply.err
end

vim.cmd.edit("project.yaml")
wait(function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
local good = vim.fn.getline(5)
put(5, (good:gsub("Mail", "Mial")))
wait(function() return count() == 1 end)
local problem = vim.diagnostic.get(0)[1]
seen.marked = vim.fn.getline(5):sub(problem.col + 1, problem.end_col)
vim.api.nvim_win_set_cursor(0, { 5, problem.col })
vim.lsp.buf.code_action({ apply = true })
wait(function() return vim.fn.getline(5) == good and count() == 0 end)

put(6, '      - log: "😀 {{ te')
wait(function() return count() == 1 end)
seen.completed = vim.tbl_map(function(item) return item.label end, ask("completion", "{{ te"))
put(6, "")
wait(function() return count() == 0 end)

seen.hover = ask("hover", "Send M").contents.value
seen.definition = vim.fs.basename(ask("definition", "Send M")[1].uri)
seen.references = #ask("references", "Send M", { context = { includeDeclaration = true } })
seen.outline = vim.tbl_map(function(part) return part.name end, ask("documentSymbol", "Main"))
seen.refusal = ask("rename", "Send M", { newName = "Main" }).message
for word, name in pairs({ ["Send M"] = "Notify", ["{te"] = "crew" }) do
  vim.fn.cursor(1, 1)
  vim.fn.search(word, "e")
  vim.lsp.buf.rename(name)
  wait(function() return vim.fn.search(name, "nw") > 0 end)
end
vim.cmd("silent wall")
io.stdout:write(vim.json.encode(seen))
"""


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_neovim(workspace, encoding):
    if not shutil.which("nvim"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("the program `nvim` is not on the PATH")
    folder = workspace.write(PROJECT, files={"operations/mail.yaml": MAIL})
    (setup,) = re.findall(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)
    counting = f'vim.lsp.config("*", {{capabilities = {{general = {{positionEncodings = {{"{encoding}"}}}}}}}})\n'
    (script := workspace.folder / "session.lua").write_text(f'vim.cmd("filetype on")\n{counting}{setup}{SESSION}')
    homes = {f"XDG_{name}_HOME": str(workspace.folder / name) for name in ("STATE", "DATA", "CACHE")}
    env = os.environ | homes | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["nvim", "-n", "-l", script], cwd=folder, env=env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert (
        "team" in seen.pop("completed") and "Tells the team." in seen.pop("hover") and "already" in seen.pop("refusal")
    )
    assert seen == {"marked": "Send Mial", "definition": "mail.yaml", "references": 2, "outline": ["team", "Main"]}
    renamed = MAIL.replace(b"Send Mail", b"Notify").replace(b"{{ team", b"{{ crew")
    assert ((folder / "operations/mail.yaml").read_bytes(), workspace.cli("check", folder).stdout) == (
        renamed,
        "No problems.\n",
    )
