// Heightmaps with known heights, and the command that exports them.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { crc32, deflateSync } from "node:zlib";

const QUADREL = resolve(process.env.QUADREL ?? join(import.meta.dirname, "../target/release/quadrel"));
const SIDE = 301;

/** A test point that the NGA publishes with EGM96. All sites lie around it. */
export const CENTRE = { longitude: -90.220845, latitude: 38.628155, geoid: -31.628 };

/** Holds all files of one run. */
export const folder = mkdtempSync(join(tmpdir(), "quadrel-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));

/**
 * Hills of three sizes, in metres.
 * @param {number} column
 * @param {number} row
 * @returns {number}
 */
function height(column, row) {
  const hills = 110 * Math.sin(column / 31 + Math.sin(row / 47)) * Math.cos(row / 27);
  return 400 + hills + 22 * Math.sin((column + row) / 9) * Math.sin((column - row) / 11) + 2 * Math.sin(column / 2);
}

/**
 * UTM zone 15 north (Snyder, "Map Projections: A Working Manual", 8-9 and 8-10).
 * @param {number} longitude
 * @param {number} latitude
 * @returns {number[]}
 */
function utm(longitude, latitude) {
  const [radius, e2, phi] = [6378137, 0.00669437999014, (latitude * Math.PI) / 180];
  const n = radius / Math.sqrt(1 - e2 * Math.sin(phi) ** 2);
  const [t, c] = [Math.tan(phi) ** 2, (e2 / (1 - e2)) * Math.cos(phi) ** 2];
  const a = (((longitude + 93) * Math.PI) / 180) * Math.cos(phi);
  const arc =
    (1 - e2 / 4 - (3 * e2 ** 2) / 64 - (5 * e2 ** 3) / 256) * phi -
    ((3 * e2) / 8 + (3 * e2 ** 2) / 32 + (45 * e2 ** 3) / 1024) * Math.sin(2 * phi) +
    ((15 * e2 ** 2) / 256 + (45 * e2 ** 3) / 1024) * Math.sin(4 * phi);
  const east = n * (a + ((1 - t + c) * a ** 3) / 6);
  const north = radius * arc + n * Math.tan(phi) * (a ** 2 / 2 + ((5 - t + 9 * c) * a ** 4) / 24);
  return [500000 + 0.9996 * east, 0.9996 * north];
}

/**
 * @typedef {object} Site
 * @property {string} name
 * @property {string[]} input The command's arguments that read it.
 * @property {(longitude: number, latitude: number) => number} heightAt Above sea level.
 */

/**
 * @param {string} name
 * @param {string} crs
 * @param {number} cell
 * @param {(longitude: number, latitude: number) => number[]} project
 * @returns {Site}
 */
function site(name, crs, cell, project) {
  const [west, south] = project(CENTRE.longitude, CENTRE.latitude).map((at) => at - (cell * (SIDE - 1)) / 2);
  const header = `ncols ${SIDE}\nnrows ${SIDE}\nxllcenter ${west}\nyllcenter ${south}\ncellsize ${cell}\n`;
  const line = (_, row) => Array.from({ length: SIDE }, (__, column) => height(column, row).toFixed(3)).join(" ");
  const path = join(folder, `${name}.asc`);
  writeFileSync(path, header + Array.from({ length: SIDE }, line).join("\n"));
  const heightAt = (longitude, latitude) => {
    const [x, y] = project(longitude, latitude);
    return height((x - west) / cell, SIDE - 1 - (y - south) / cell);
  };
  return { name, input: [path, "--crs", crs], heightAt };
}

export const projected = site("projected", "EPSG:32615", 10, utm);
export const geographic = site("geographic", "EPSG:4326", 1e-4, (longitude, latitude) => [longitude, latitude]);
export const local = site("local", "local", 10, () => [1500, 1500]);

/**
 * Writes a green and yellow chessboard, to drape.
 * @param {number} side
 * @returns {string} Its path.
 */
export function chessboard(side) {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (kind, data) => {
    const body = Buffer.concat([Buffer.from(kind), data]);
    return [word(data.length), body, word(crc32(body))];
  };
  const pixel = (x, y) => (((x >> 5) + (y >> 5)) % 2 ? [70, 130, 60] : [200, 190, 90]);
  const line = (_, y) => Buffer.from([0, ...Array.from({ length: side }, (__, x) => pixel(x, y)).flat()]);
  const parts = [
    Buffer.from("89504e470d0a1a0a", "hex"),
    ...chunk("IHDR", Buffer.concat([word(side), word(side), Buffer.from([8, 2, 0, 0, 0])])),
    ...chunk("IDAT", deflateSync(Buffer.concat(Array.from({ length: side }, line)))),
    ...chunk("IEND", Buffer.alloc(0)),
  ];
  const path = join(folder, `chessboard-${side}.png`);
  writeFileSync(path, Buffer.concat(parts));
  return path;
}

/**
 * Exports a site to a new folder.
 * @param {Site} from
 * @param {string} format
 * @param {string[]} options
 * @returns {string} The folder's path.
 */
export function exported(from, format, ...options) {
  const output = mkdtempSync(join(folder, `${from.name}-${format}-`));
  execFileSync(QUADREL, ["export", ...from.input, "-o", output, "--format", format, ...options], { stdio: "pipe" });
  return output;
}
