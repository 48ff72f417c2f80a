// CesiumJS, in Chromium, shows each exported folder through the folder's own page.
// QUADREL names the command, and SCREENSHOTS a folder to keep pictures in.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, delimiter, extname, join } from "node:path";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { CENTRE, chessboard, exported, folder, geographic, local, projected } from "./sites.js";

const CESIUM = join(import.meta.dirname, "node_modules/cesium/Build/Cesium");
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".json": "application/json" };
const MAX_ERROR_M = 0.5;
/** The hills curve between samples, and the geoid changes across a site. */
const SLACK_M = 0.3;
const OPTIONS = ["--max-error", `${MAX_ERROR_M}`, "--cesium-url", "/cesium"];

/** A plain static server: no compression, and no headers but the type. */
const server = createServer(async (request, response) => {
  const { pathname } = new URL(request.url, "http://127.0.0.1");
  const path = pathname.startsWith("/cesium/") ? join(CESIUM, pathname.slice(8)) : join(folder, pathname);
  const bytes = await readFile(path).catch(() => null);
  response.writeHead(bytes ? 200 : 404, { "content-type": TYPES[extname(path)] ?? "application/octet-stream" });
  response.end(bytes);
});
let browser;

before(async () => {
  await once(server.listen(0, "127.0.0.1"), "listening");
  const executablePath = process.env.PATH.split(delimiter).map((at) => join(at, "chromium")).find(existsSync);
  assert.ok(executablePath, "chromium is not on PATH");
  const args = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-quic"];
  browser = await chromium.launch({ executablePath, args });
});

after(async () => {
  await browser?.close();
  server.close();
});

/**
 * Opens a folder's page. Any error, and any request that would leave the server, is added to `faults`.
 * @param {string} output
 * @returns {Promise<{page: import("playwright-core").Page, faults: string[]}>}
 */
async function open(output) {
  const origin = `http://127.0.0.1:${server.address().port}/`;
  const page = await browser.newPage({ viewport: { width: 640, height: 400 } });
  const faults = [];
  await page.route(
    (url) => url.protocol.startsWith("http") && !url.href.startsWith(origin),
    (route) => faults.push(route.request().url()) && route.abort(),
  );
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("response", (response) => response.ok() || faults.push(response.url()));
  page.on("console", (message) => /error|fail/i.test(message.text()) && faults.push(message.text()));
  await page.goto(`${origin}${basename(output)}/index.html`, { timeout: 120_000 });
  return { page, faults };
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} name
 */
async function photograph(page, name) {
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), timeout: 120_000 });
  }
}

/**
 * Waits for a folder's page to show its tiles, and fails on any fault.
 * @param {string} output
 * @param {(page: import("playwright-core").Page) => Promise<void>} use
 */
async function visit(output, use) {
  const { page, faults } = await open(output);
  await page.evaluate(async () => {
    const { widget } = await window.shown;
    widget.scene.msaaSamples = 1;
  });
  await use(page);
  await page.close();
  assert.deepEqual(faults, []);
}

/**
 * Draws until all is loaded.
 * @param {import("playwright-core").Page} page
 * @param {string} name Of the screenshot.
 * @returns {Promise<{background: number, colours: number}>} The pixels where nothing is drawn, and
 *   how many colours the others have.
 */
async function look(page, name) {
  const seen = await page.evaluate(async () => {
    const { widget, tileset } = await window.shown;
    const { scene, canvas } = widget;
    const draw = () => {
      scene.requestRender();
      widget.render();
    };
    for (let loaded = 0; loaded < 3; loaded = (tileset ?? scene.globe).tilesLoaded ? loaded + 1 : 0) {
      await new Promise((resume) => setTimeout(resume, 20));
      draw();
    }
    const usual = scene.backgroundColor;
    scene.backgroundColor = Cesium.Color.MAGENTA;
    draw();
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const pixels = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    scene.backgroundColor = usual;
    draw();
    return { background: pixels.filter((pixel) => pixel === 0xffff00ff).length, colours: new Set(pixels).size };
  });
  await photograph(page, name);
  return seen;
}

/**
 * @param {import("playwright-core").Page} page
 * @param {number[][]} places Longitudes and latitudes.
 * @returns {Promise<number[]>} Their heights above the ellipsoid in the finest tiles.
 */
function sample(page, places) {
  return page.evaluate(async (degrees) => {
    const { widget, tileset } = await window.shown;
    const points = degrees.map((place) => Cesium.Cartographic.fromDegrees(...place));
    widget.scene.requestRenderMode = !tileset;
    await (tileset
      ? widget.scene.sampleHeightMostDetailed(points)
      : Cesium.sampleTerrainMostDetailed(widget.scene.terrainProvider, points));
    widget.scene.requestRenderMode = true;
    return points.map((point) => point.height);
  }, places);
}

/**
 * Puts the camera where the terrain fills the picture, with tiles of several levels.
 * @param {import("playwright-core").Page} page
 */
function goClose(page) {
  return page.evaluate(async ({ longitude, latitude }) => {
    const { widget } = await window.shown;
    widget.camera.setView({
      destination: Cesium.Cartesian3.fromDegrees(longitude - 0.005, latitude - 0.007, 900),
      orientation: { heading: 0.5, pitch: -0.85, roll: 0 },
    });
  }, CENTRE);
}

for (const [site, format, ...options] of [
  [projected, "quantized-mesh"],
  [geographic, "quantized-mesh"],
  [projected, "3d-tiles", "--imagery", chessboard(1204)],
  [geographic, "3d-tiles"],
]) {
  const name = `${site.name}-${format}`;
  test(`${name} has the source's heights and no cracks`, { timeout: 400_000 }, () =>
    visit(exported(site, format, ...OPTIONS, ...options), async (page) => {
      assert.ok((await look(page, `${name}-overview`)).colours > 50, "the overview shows no relief");
      await goClose(page);
      const { background, colours } = await look(page, `${name}-close`);
      assert.ok(colours > 50, "the close view shows no relief");
      assert.equal(background, 0, "the background shows through");

      // Sampling a tileset draws it once for each place.
      const places = Array.from({ length: format === "3d-tiles" ? 8 : 300 }, (_, at) => [
        CENTRE.longitude + 0.012 * Math.sin(2.4 * at),
        CENTRE.latitude + 0.012 * Math.sin(1.7 * at),
      ]);
      (await sample(page, places)).forEach((height, at) => {
        const wanted = site.heightAt(...places[at]) + CENTRE.geoid;
        assert.ok(Math.abs(height - wanted) <= MAX_ERROR_M + SLACK_M, `${height} at ${places[at]}, not ${wanted}`);
      });
    }),
  );
}

test("a local tileset is shown", { timeout: 400_000 }, () =>
  visit(exported(local, "3d-tiles", ...OPTIONS), async (page) => {
    const { background, colours } = await look(page, "local");
    // This also shows that the background is seen where there is no terrain.
    assert.ok(colours > 50 && background > 10_000 && background < 230_000, `${colours} colours, ${background} empty`);
  }),
);

test("by default a page asks before it loads anything from another server", async () => {
  const { page, faults } = await open(exported(local, "3d-tiles"));
  await page.getByRole("button", { name: "cesium.com" }).waitFor();
  await photograph(page, "question");
  await page.close();
  assert.deepEqual(faults, []);
});
