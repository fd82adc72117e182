// The link to the bench. It speaks the protocol in docs/phones.md, a record to a WebSocket message.
const HEADER_BYTES = 5;
const RETRY_MS = 500;
const PATIENCE_MS = 10 * 60 * 1000; // Wi-Fi can drop in a room that nobody may enter.

export class Link {
  #socket = null;
  #lostAtMs = null;
  #wasEverOpen = false;

  // onEnd is given "unreachable", "lost", or the bench's own word for why it has sent the page away.
  constructor({onRequest, onChange, onEnd}) {
    Object.assign(this, {onRequest, onChange, onEnd});
    this.#connect();
  }

  get isOpen() {
    return this.#socket?.readyState === WebSocket.OPEN;
  }

  get unsentBytes() {
    return this.#socket.bufferedAmount;
  }

  send(kind, ...parts) {
    const size = parts.reduce((total, part) => total + part.byteLength, 0);
    const record = new Uint8Array(HEADER_BYTES + size);
    record[0] = kind.charCodeAt(0);
    new DataView(record.buffer).setUint32(1, size, true);
    let offset = HEADER_BYTES;
    for (const part of parts) {
      record.set(new Uint8Array(part.buffer), offset);
      offset += part.byteLength;
    }
    if (this.isOpen) this.#socket.send(record);
  }

  sendText(kind, fields) {
    const lines = Object.entries(fields).map(([key, value]) => `${key}=${value}\n`);
    this.send(kind, new TextEncoder().encode(lines.join("")));
  }

  // The reason is one of the protocol's words, and tells the bench why the page has left.
  close(reason) {
    if (reason && this.isOpen) this.#socket.send(reason);
    this.#socket?.close();
    this.#socket = null;
  }

  #connect() {
    const socket = new WebSocket(`wss://${location.host}${location.pathname}stream`);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({data}) => {
      if (socket !== this.#socket) return;
      if (typeof data === "string") this.onEnd(data);
      else this.onRequest(String.fromCharCode(new Uint8Array(data)[0]));
    };
    socket.onopen = () => {
      this.#wasEverOpen = true;
      this.#lostAtMs = null;
      this.onChange();
    };
    socket.onclose = () => {
      if (socket !== this.#socket) return;
      if (!this.#wasEverOpen) return this.onEnd("unreachable");
      const pauseMs = this.#lostAtMs === null ? 0 : RETRY_MS;
      this.#lostAtMs ??= Date.now();
      if (Date.now() - this.#lostAtMs > PATIENCE_MS) return this.onEnd("lost");
      this.onChange();
      setTimeout(() => socket === this.#socket && this.#connect(), pauseMs);
    };
  }
}
