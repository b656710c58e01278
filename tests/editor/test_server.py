"""The language server, through a real client."""

import asyncio
import sys

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, client_capabilities

import causaldsl as cd
from causaldsl.editor.colouring import LEGEND

pytestmark = pytest.mark.asyncio(loop_scope="module")
SERVER = ClientServerConfig([sys.executable, "-m", "causaldsl", "lsp"])
EVERYTHING = lsp.Range(lsp.Position(0, 0), lsp.Position(10**6, 0))
SCRIPT = "<script>alert(1)</script> [a](b)"


@pytest_lsp.fixture(scope="module", loop_scope="module", config=SERVER)
async def client(lsp_client: pytest_lsp.LanguageClient):
    lsp_client.feature(lsp.WORKSPACE_INLAY_HINT_REFRESH)(lambda *_: None)
    await lsp_client.initialize_session(
        lsp.InitializeParams(client_capabilities("visual-studio-code"))
    )
    yield
    await lsp_client.shutdown_session()


class File:
    """An open file. Places are found by text, and counted in UTF-16 as the editor does."""

    def __init__(self, client, folder):
        self.client, self.folder, self.version = client, folder, 0
        self.id = lsp.TextDocumentIdentifier(uri := (folder / "model.scm").as_uri())
        item = lsp.TextDocumentItem(uri, "causaldsl", 0, "")
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    async def type(self, text):
        self.text, self.version = text, self.version + 1
        file = lsp.VersionedTextDocumentIdentifier(self.version, self.id.uri)
        change = lsp.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))
        # Any request is answered after the diagnostics have been sent.
        await self.client.text_document_semantic_tokens_full_async(
            lsp.SemanticTokensParams(self.id)
        )
        return self.client.diagnostics[self.id.uri]

    def after(self, piece):
        lines = self.text[: self.text.index(piece) + len(piece)].split("\n")
        return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def with_edits(self, edits):
        lines = [line.encode("utf-16-le") for line in self.text.split("\n")]
        for edit in reversed(edits):
            start, end, line = edit.range.start, edit.range.end, lines[edit.range.start.line]
            new = edit.new_text.encode("utf-16-le")
            lines[start.line] = line[: 2 * start.character] + new + line[2 * end.character :]
        return "\n".join(line.decode("utf-16-le") for line in lines)

    async def hover(self, piece):
        found = await self.client.text_document_hover_async(
            lsp.HoverParams(self.id, self.after(piece))
        )
        assert found.contents.kind == lsp.MarkupKind.PlainText
        return found.contents.value

    async def choices(self, piece):
        asked = lsp.CompletionParams(self.id, self.after(piece))
        while (found := await self.client.text_document_completion_async(asked)).is_incomplete:
            pass
        return {item.label: item for item in found.items}

    async def verdicts(self):
        asked = lsp.InlayHintParams(self.id, EVERYTHING)
        while True:
            hints = await self.client.text_document_inlay_hint_async(asked)
            if all(hint.label != "…" for hint in hints):
                return {hint.position.line: hint.label for hint in hints}

    async def renamed(self, piece, name):
        asked = lsp.RenameParams(self.id, self.after(piece), name)
        return self.with_edits(
            (await self.client.text_document_rename_async(asked)).changes[self.id.uri]
        )


@pytest_asyncio.fixture(loop_scope="module")
async def file(client, tmp_path):
    yield (opened := File(client, tmp_path))
    client.text_document_did_close(lsp.DidCloseTextDocumentParams(opened.id))


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("smoking -> y; query P(y | do(smokng))", "smoking -> y; query P(y | do(smoking))"),
        ("latnt u", "latent u"),
        ("smoking -> y\r\nsmokng -> z", "smoking -> y\r\nsmoking -> z"),
        ('"😀" -> "e\u0301 tat"; query P("é tt")', '"😀" -> "e\u0301 tat"; query P("é tat")'),
        (
            "time t; dose[t-1] -> y[t]; query P(dos[t])",
            "time t; dose[t-1] -> y[t]; query P(dose[t])",
        ),
        ("x -> y # a\u2028query P(y | do(X))", "x -> y # a\u2028query P(y | do(x))"),
    ],
)
async def test_a_misspelt_name_is_marked_and_mended(file, typed, mended):
    found, *_ = await file.type(typed)
    asked = lsp.CodeActionParams(file.id, found.range, lsp.CodeActionContext([found]))
    actions = await file.client.text_document_code_action_async(asked)
    assert mended in [file.with_edits(each.edit.changes[file.id.uri]) for each in actions]
    assert not await file.type(mended)


async def test_verdicts_stand_beside_queries_only_while_the_model_is_whole(file):
    text = "z -> x, y; x -> y; y -> w; y <-> w\nquery P(y | do(x))\nquery P(w | do(y))\n"
    await file.type(text)
    found = await file.verdicts()
    assert found[1].endswith(": Σ_z P(y | x, z) P(z)")
    assert found[2] == "not identifiable"
    assert "rule out" in await file.hover("P(w |")
    await file.type(text + "query P(")
    assert await file.verdicts() == found
    await file.type(text + "x <-> ")
    assert await file.verdicts() == {}


async def test_slow_work_is_given_up_at_the_next_edit(file):
    arrows = "; ".join(f"a{k} -> a{k + 1}; a{k} <-> a{k + 2}" for k in range(40))
    await file.type(arrows + "\nquery P(a40 | do(a1))" * 2_000)
    await asyncio.sleep(0.1)
    await file.type("x -> y\nquery P(y | do(x))")
    assert [*await asyncio.wait_for(file.verdicts(), 60)] == [1]


async def test_hover_gives_causes_and_effects_as_plain_text(file):
    await file.type(f'binary x; "{SCRIPT}" -> x -> y; x <-> w\nbroken ->')
    assert (await file.hover("binary x")).splitlines()[:4] == [
        "x: observed, binary (0, 1)",
        f'Causes: "{SCRIPT}"',
        "Effects: y",
        "Shares a hidden cause with: w",
    ]


async def test_completion(file):
    (file.folder / "rows.csv").write_text("Survey of 2020\n\nage;blood pressure\n1;2,5\n3;4\n")
    start = 'discrete arm {placebo, "low dose"}; arm -> y; data P(arm, y) from "rows.csv"\n'
    await file.type(start + "query P(y | do(arm = ")
    assert [*await file.choices("arm = ")] == ["placebo", '"low dose"']
    await file.type(start + 'y -> "blo"')
    item = (await file.choices('"blo'))['"blood pressure"']
    assert file.with_edits([item.text_edit]) == start + 'y -> "blood pressure"'
    await file.type(start + "lat")
    assert {"latent", "arm", "age"} <= (found := await file.choices("\nlat")).keys()
    assert "lat" not in found
    await file.type(start + "z := No # no")
    assert "Normal" in await file.choices(":= No")
    assert not await file.choices("# no")
    await file.type(start + "query P(y) using adjust = {arm, y}, ")
    assert "clusters" in await file.choices("y}, ")


async def test_definition_references_and_rename(file):
    text = "time t in 1..3 # dose\ndose[t] -> y[t]\nbinary dose\nquery E[y[3] | do(dose[1..3] = 1)]"
    await file.type(text)
    at = file.id, file.after("do(do")
    found = await file.client.text_document_definition_async(lsp.DefinitionParams(*at))
    assert found.range.end == file.after("binary dose")
    asked = lsp.ReferenceParams(lsp.ReferenceContext(True), *at)
    places = await file.client.text_document_references_async(asked)
    assert [each.range.start.line for each in places] == [1, 2, 3]
    renamed = await file.renamed("do(do", "the dose")
    assert renamed == text.replace("dose", '"the dose"').replace('"the dose"', "dose", 1)
    assert "the dose[2]" in cd.parse(renamed).graph


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("x -> y", "y", "already"),
        ('x -> y; query E[y] using na = "x=-9"', "z", "option na"),
        ("x -> y; x -> (", "z", "mend the errors"),
        ("x -> y; discrete a {0, 1, low}; y := (a == x) + x", "low", "level"),
    ],
)
async def test_a_rename_that_would_change_the_model_is_refused(file, text, name, message):
    await file.type(text)
    with pytest.raises(JsonRpcException, match=message):
        await file.renamed("x", name)


async def test_colours(file):
    await file.type('param k # note\n"😀" := k*exp(data)')
    asked = lsp.SemanticTokensParams(file.id)
    data = (await file.client.text_document_semantic_tokens_full_async(asked)).data
    tokens = [(*data[k : k + 3], LEGEND.token_types[data[k + 3]]) for k in range(0, len(data), 5)]
    assert tokens == [
        (0, 0, 5, "keyword"),
        (0, 6, 1, "parameter"),
        (0, 2, 6, "comment"),
        (1, 0, 4, "variable"),
        (0, 5, 2, "operator"),
        (0, 3, 1, "parameter"),
        (0, 1, 1, "operator"),
        (0, 1, 3, "function"),
        (0, 4, 4, "variable"),
    ]
