export default () => globalThis.stopOpenStack?.();
