// The reference validators of glTF and 3D Tiles find no error.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import tilesValidator from "3d-tiles-validator";
import gltfValidator from "gltf-validator";

import { chessboard, exported, geographic, local, projected } from "./sites.js";

/** @param {string} folder */
async function checkMeshes(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".glb"));
  assert.ok(names.length > 4);
  for (const name of names) {
    const { issues } = await gltfValidator.validateBytes(new Uint8Array(readFileSync(join(folder, name))));
    assert.equal(issues.numErrors + issues.numWarnings, 0, `${name}: ${JSON.stringify(issues.messages)}`);
  }
}

for (const [site, ...options] of [[projected, "--imagery", chessboard(602)], [geographic], [local]]) {
  test(`a ${site.name} tileset is valid`, async () => {
    const folder = exported(site, "3d-tiles", ...options);
    const result = await tilesValidator.Validators.validateTilesetFile(join(folder, "tileset.json"));
    assert.equal(result.numErrors + result.numWarnings, 0, result.serialize());
    await checkMeshes(folder);
  });
}

test("chunks are valid", async () => {
  await checkMeshes(exported(projected, "chunks", "--imagery", chessboard(301)));
});
