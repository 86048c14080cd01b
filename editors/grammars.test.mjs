// Runs the grammars in the tokeniser that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";

const require = createRequire(import.meta.url);
const [textmate, oniguruma] = [require("vscode-textmate"), require("vscode-oniguruma")];
const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const { grammars } = JSON.parse(read("package.json")).contributes;

await oniguruma.loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: oniguruma,
  loadGrammar: async (scope) => JSON.parse(read(grammars.find((it) => it.scopeName === scope).path)),
});
const [m, listing] = await Promise.all(grammars.map((it) => registry.loadGrammar(it.scopeName)));

/** Each piece of text with its innermost scope, and whether the text leaves anything open. */
function tokenise(grammar, text) {
  let state = textmate.INITIAL;
  const tokens = text.split("\n").flatMap((line) => {
    const result = grammar.tokenizeLine(line, state);
    state = result.ruleStack;
    return result.tokens.map((it) => [line.slice(it.startIndex, it.endIndex).trim(), it.scopes.at(-1)]);
  });
  return { tokens, isOpen: state.depth > 1 };
}

/** `expected` lists, for the start of a scope's name, all the pieces that have it. */
function check(grammar, text, expected) {
  const { tokens } = tokenise(grammar, text);
  for (const [scope, pieces] of Object.entries(expected)) {
    const found = tokens.filter(([, name]) => name.startsWith(scope)).map(([piece]) => piece);
    assert.deepEqual(found, pieces, `${scope} in ${text}`);
  }
}

test("M's unreserved words are keywords only in declarations", () => {
  check(m, "input größe: image<[u8; 3]>; let input = state + image < output;", {
    "storage.modifier": ["input"],
    "variable.other.declaration": ["größe"],
    "support.type": ["image", "u8"],
  });
  check(m, 'import "a.m"; kernel blur(kernel) { return import; } for kernel in (0)..2 {}', {
    "storage.type.function": ["kernel"],
    "entity.name.function": ["blur"],
    "keyword.control": ["import", "return", "for", "in"],
  });
});

test("M's numbers, ranges and swizzles", () => {
  check(m, "for i in 0..=1_000 { v.rg = 0xFF * 1.5e-3 + a1@(2, 0, mirror) + 12px; } [i for i in 1..WIDTH]", {
    "constant.numeric": ["0", "1_000", "0xFF", "1.5e-3", "2", "0", "1"],
    "variable.other.property": ["rg"],
    "variable.language": ["WIDTH"],
    "support.constant": ["mirror"],
    invalid: ["12px"],
  });
});

test("M's comments and texts hide each other", () => {
  check(m, 'require(true, "no // comment"); /* if\n"let" */ while // for', {
    string: ['"no // comment"'],
    "keyword.control": ["require", "while"],
    "comment.line": ["// for"],
  });
});

test("a listing's words", () => {
  check(listing, "again: (!p0) ld.u8 r1, [s2 + (a | b)] | get.{way} r{i + 1}, tap1 ; add r0\n  | jump again", {
    "entity.name.label": ["again"],
    "support.function.mnemonic": ["ld.u8", "get.", "jump"],
    "variable.language.register": ["p0", "r1", "s2", "r"],
    "punctuation.separator": ["|", "|"],
    comment: ["; add r0"],
  });
});

test("a listing's directives", () => {
  check(listing, ".output t: [i32; 256] at controller 0 ; counts\n.at i ? 2 : 3: add r0, r0, 1\n.macro row y", {
    "keyword.control.directive": [".output", ".at", ".macro"],
    "constant.numeric": ["256", "0", "2", "3", "1"],
    "support.function.mnemonic": ["add"],
    "entity.name.function": ["row"],
    comment: ["; counts"],
  });
});

test("every reserved word of the parser is coloured", () => {
  const words = read("../mlang/src/syntax/tokens.rs").match(/const KEYWORDS[^=]*= \[([^\]]*)/)[1].match(/\w+/g);
  assert.ok(words.includes("where"));
  for (const word of words) assert.match(tokenise(m, word).tokens[0][1], /^(keyword|storage|constant)\./, word);
});

test("no sample has anything invalid or left open", () => {
  const names = readdirSync(new URL("../samples", import.meta.url), { recursive: true });
  for (const [grammar, extension] of [[m, ".m"], [listing, ".s"]]) {
    const own = names.filter((name) => name.endsWith(extension));
    assert.ok(own.length > 10);
    for (const name of own) {
      const { tokens, isOpen } = tokenise(grammar, read(`../samples/${name}`));
      assert.deepEqual([isOpen, tokens.filter(([, scope]) => scope.startsWith("invalid"))], [false, []], name);
    }
  }
});
