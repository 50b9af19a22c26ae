async function bytesOf(source) {
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  const url = new URL(source, import.meta.url);
  if (url.protocol === "file:" && globalThis.process?.versions?.node) {
    return (await import("node:fs/promises")).readFile(url);
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}: ${response.status} ${response.statusText}`);
  return new Uint8Array(await response.arrayBuffer());
}

// The module's memory above its own data. What one call has taken, the next takes again.
class Heap {
  constructor(memory, top) {
    Object.assign(this, { memory, top });
  }

  take(bytes) {
    const start = Math.ceil(this.top / 64) * 64;
    const missing = start + bytes - this.memory.buffer.byteLength;
    if (missing > 0) this.memory.grow(Math.ceil(missing / 65536));
    this.top = start + bytes;
    return start;
  }
}

// The number of rows, which the first argument that has any gives.
function countRows(name, inputs, values) {
  if (values.length !== inputs.length) {
    throw new TypeError(`${name} takes ${inputs.length} arguments, but was given ${values.length}`);
  }
  let rows;
  inputs.forEach((input, i) => {
    const value = values[i];
    const fail = (wanted) => {
      throw new TypeError(`${input.name} of ${name} must be ${wanted}`);
    };
    if (input.role === "value") {
      if (!["number", "bigint", "boolean"].includes(typeof value)) fail("a number");
      return;
    }
    if (input.role === "updated" && !(value instanceof input.Type)) fail(`a ${input.Type.name}, to update in place`);
    if (!ArrayBuffer.isView(value) && !(Array.isArray(value) && value.every((x) => typeof x !== "object"))) {
      fail("a flat array");
    }
    if (input.hasRows && input.length > 0) rows ??= Math.ceil(value.length / input.length);
    const length = input.length * (input.hasRows ? (rows ?? 0) : 1);
    if (value.length !== length) fail(`of length ${length}, not ${value.length}`);
  });
  return rows ?? 0;
}

function call(exports, workspace, name, parameters, values) {
  const inputs = parameters.filter((parameter) => parameter.role !== "result");
  const rows = countRows(name, inputs, values);
  const heap = new Heap(exports.memory, workspace + LIBRARY.workspaceBytes);
  const lengths = parameters.map(({ length, hasRows }) => length * (hasRows ? rows : 1));
  const addresses = parameters.map(({ Type }, i) => heap.take(lengths[i] * Type.BYTES_PER_ELEMENT));
  // Growing the memory detaches its views, so these come after all is taken.
  const views = parameters.map(({ Type }, i) => new Type(exports.memory.buffer, addresses[i], lengths[i]));
  inputs.forEach(({ role, Type, isBoolean }, i) => {
    const given = role === "value" ? [values[i]] : values[i];
    const convert = isBoolean ? Boolean : Type.name.startsWith("Big") ? BigInt : undefined;
    views[i].set(convert ? Array.from(given, convert) : given);
  });

  const passed = parameters.map(({ role }, i) => (role === "value" ? views[i][0] : addresses[i]));
  const count = parameters.some(({ hasRows }) => hasRows) ? [rows] : [];
  exports[`${LIBRARY.symbolPrefix}_${name}`](...count, ...passed, workspace);

  const results = [];
  parameters.forEach(({ role, isScalar }, i) => {
    if (role === "updated") values[i].set(views[i]);
    if (role === "result") results.push(isScalar ? views[i][0] : views[i].slice());
  });
  return results.length > 1 ? results : results[0];
}

export async function load({ module = LIBRARY.module, weights = LIBRARY.weights } = {}) {
  const [code, file] = await Promise.all([bytesOf(module), LIBRARY.weights && bytesOf(weights)]);
  const { exports } = (await WebAssembly.instantiate(code)).instance;
  const heap = new Heap(exports.memory, exports.__heap_base.value);
  if (file) {
    const address = heap.take(file.length);
    new Uint8Array(exports.memory.buffer).set(file, address);
    if (exports[`${LIBRARY.symbolPrefix}_use_weights`](address, file.length) !== 0) {
      throw new Error(`these are not the weights of ${LIBRARY.module}, or they are damaged`);
    }
  }
  const workspace = heap.take(LIBRARY.workspaceBytes);
  const bind = ([name, parameters]) => [name, (...values) => call(exports, workspace, name, parameters, values)];
  return Object.fromEntries(Object.entries(LIBRARY.functions).map(bind));
}
