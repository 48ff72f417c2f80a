/**
 * @typedef {object} Settings
 * @property {string} cesium The folder that holds Cesium.js.
 * @property {boolean} asks Whether that is on another party's server, which the reader must agree to.
 * @property {string} index The file that Cesium opens.
 * @property {{ centre: number[], radius: number } | null} sphere Around the terrain, if it is on the Earth.
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Settings} */
const settings = JSON.parse(element("settings").textContent ?? "");
const message = element("message");

/**
 * @param {"link" | "script"} tag
 * @param {Record<string, string>} properties
 * @returns {Promise<Event>}
 */
function load(tag, properties) {
  return new Promise((onload, reject) => {
    const onerror = () => reject(new Error(`cannot load ${properties.src ?? properties.href}`));
    document.head.append(Object.assign(document.createElement(tag), properties, { onload, onerror }));
  });
}

/** @returns {Promise<{ widget: import("cesium").CesiumWidget, tileset?: import("cesium").Cesium3DTileset }>} */
async function show() {
  if (location.protocol === "file:") {
    throw new Error("tiles need a web server; run “python3 -m http.server” in this folder");
  }
  if (settings.asks) {
    const question = /** @type {HTMLDialogElement} */ (element("question"));
    message.hidden = true;
    question.show();
    await new Promise((agreed) => question.addEventListener("close", agreed));
    message.hidden = false;
  }
  window.CESIUM_BASE_URL = settings.cesium;
  await load("link", { rel: "stylesheet", href: `${settings.cesium}Widgets/widgets.css` });
  await load("script", { src: `${settings.cesium}Cesium.js` });
  const { Cartesian3, Color, Transforms } = Cesium;

  const isTerrain = settings.index === "layer.json";
  const widget = new Cesium.CesiumWidget("view", {
    baseLayer: false,
    skyBox: false,
    skyAtmosphere: false,
    globe: isTerrain ? undefined : false,
    requestRenderMode: true,
  });
  const { scene, camera } = widget;
  scene.backgroundColor = Color.fromCssColorString("#a9c4de");
  let sphere, tileset;
  if (isTerrain && settings.sphere) {
    scene.terrainProvider = await Cesium.CesiumTerrainProvider.fromUrl("./", { requestVertexNormals: true });
    Object.assign(scene.globe, {
      baseColor: Color.fromCssColorString("#c9c2a4"),
      enableLighting: true,
      showGroundAtmosphere: false,
    });
    sphere = new Cesium.BoundingSphere(Cartesian3.fromArray(settings.sphere.centre), settings.sphere.radius);
  } else {
    tileset = scene.primitives.add(await Cesium.Cesium3DTileset.fromUrl(settings.index));
    if (!settings.sphere) {
      // A local tileset lies nowhere, and Cesium's camera needs it somewhere.
      tileset.modelMatrix = Transforms.eastNorthUpToFixedFrame(Cartesian3.fromDegrees(0, 0));
    }
    sphere = tileset.boundingSphere;
  }

  // The sun stands in the north-west, as on a map, whatever the time of day.
  const here = Transforms.eastNorthUpToFixedFrame(sphere.center);
  const sunlight = Cartesian3.normalize(new Cartesian3(1, -0.4, -0.8), new Cartesian3());
  const direction = Cesium.Matrix4.multiplyByPointAsVector(here, sunlight, new Cartesian3());
  scene.light = new Cesium.DirectionalLight({ direction, intensity: isTerrain ? 1 : 2.5 });
  camera.viewBoundingSphere(sphere, new Cesium.HeadingPitchRange(0, -0.7, 2.2 * sphere.radius));
  camera.lookAtTransform(Cesium.Matrix4.IDENTITY);
  message.textContent = "Drag to move, scroll to zoom, Ctrl-drag to tilt.";
  return { widget, tileset };
}

// For the browser's console, and for scripts.
window.shown = show();
window.shown.catch((error) => {
  message.textContent = `The terrain cannot be shown: ${error.message ?? error}`;
});
