// What the exported page's script finds and leaves on the window.
declare const Cesium: typeof import("cesium");

interface Window {
  CESIUM_BASE_URL: string;
  shown: Promise<unknown>;
}
