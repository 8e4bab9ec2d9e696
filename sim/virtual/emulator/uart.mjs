// UART0 and its two wires, with the timing, FIFO levels and overruns that rp2040js's own model leaves out.
const [DR, FR, IBRD, FBRD, LCR_H, CR, IFLS, IMSC] = [0x00, 0x18, 0x24, 0x28, 0x2c, 0x30, 0x34, 0x38];
const [RX_IRQ, TX_IRQ, TIMEOUT_IRQ] = [1 << 4, 1 << 5, 1 << 6];
const [RX_EMPTY, TX_FULL] = [1 << 4, 1 << 5];
const LEVELS = [4, 8, 16, 24, 28];
const FIFO_BYTES = 32;
const IRQ = 20;
const FUNCTION_UART = 2;
const HOST_BAUD = 3e6;
const BIT_NS = 1e9 / HOST_BAUD;

export class Uart {
  /** `onByte` gets each byte once its stop bit has left the chip. */
  constructor(chip, pins, complain, onByte) {
    Object.assign(this, { chip, pins, complain, onByte });
    this.settings = new Map([[IFLS, 0x12]]);
    this.enabled = false;
    this.mask = this.raised = this.wireAt = 0;
    this.wire = [];
    this.rx = [];
    this.tx = [];
    this.shifting = null;
    this.arrival = chip.clock.createAlarm(() => this.arrive());
    this.departure = chip.clock.createAlarm(() => this.depart());
    this.timeout = chip.clock.createAlarm(() => this.rx.length && this.interrupt(TIMEOUT_IRQ, 0));
  }

  /** Puts the host's bytes on the wire, behind any that are still on it. */
  feed(bytes, delayNs) {
    if (!this.wire.length) this.arrival.schedule(delayNs + 10 * BIT_NS);
    for (const byte of bytes) this.wire.push(byte);
  }

  get waitingBytes() {
    return this.wire.length - this.wireAt;
  }

  arrive() {
    const byte = this.wire[this.wireAt++];
    if (this.waitingBytes) this.arrival.schedule(10 * BIT_NS);
    else this.wire.length = this.wireAt = 0;
    if (!this.enabled) return;
    if (this.rx.length === FIFO_BYTES) return this.complain("the UART's receive FIFO overran");
    if (this.rx.push(byte) >= this.rxLevel) this.interrupt(RX_IRQ, 0);
    this.timeout.schedule(32 * BIT_NS);
  }

  depart() {
    if (this.shifting !== null) this.onByte(this.shifting);
    this.shifting = this.tx.shift() ?? null;
    if (this.shifting === null) return;
    if (this.tx.length === this.txLevel) this.interrupt(TX_IRQ, 0);
    this.departure.schedule(this.byteNs);
  }

  interrupt(set, clear) {
    this.raised = (this.raised | set) & ~clear;
    this.chip.setInterrupt(IRQ, (this.raised & this.mask) !== 0);
  }

  enable(control) {
    const { chip, settings, pins } = this;
    const baud = chip.clocks.periFreq / 16 / (settings.get(IBRD) + settings.get(FBRD) / 64);
    if (!(Math.abs(baud / HOST_BAUD - 1) < 0.01)) this.complain(`the UART runs at ${Math.round(baud)} baud`);
    if (settings.get(LCR_H) !== 0x70 || control !== 0x301) this.complain("the UART is not 8N1 with FIFOs, both ways");
    if ([pins.UART_TX, pins.UART_RX].some((pin) => chip.gpio[pin].functionSelect !== FUNCTION_UART))
      this.complain("a UART pin has another function");
    this.byteNs = 1e10 / baud;
    this.rxLevel = LEVELS[(settings.get(IFLS) >> 3) & 7];
    this.txLevel = LEVELS[settings.get(IFLS) & 7];
    this.enabled = true;
  }

  readUint32(offset) {
    if (offset === FR) return (this.rx.length ? 0 : RX_EMPTY) | (this.tx.length === FIFO_BYTES ? TX_FULL : 0);
    if (offset !== DR || !this.rx.length) this.complain(`UART register ${offset} was read, and holds nothing`);
    const byte = this.rx.shift() ?? 0;
    this.interrupt(0, (this.rx.length < this.rxLevel ? RX_IRQ : 0) | (this.rx.length ? 0 : TIMEOUT_IRQ));
    return byte;
  }

  writeUint32Atomic(offset, value, alias) {
    if (alias) this.complain("the UART model has no atomic aliases");
    if (offset === DR) {
      if (!this.enabled || this.tx.length === FIFO_BYTES) return this.complain("a byte was written to a full UART");
      if (this.tx.push(value & 0xff) > this.txLevel) this.interrupt(0, TX_IRQ);
      if (this.shifting === null) this.depart();
    } else if (offset === IMSC) {
      this.mask = value;
      this.interrupt(0, 0);
    } else if (offset === CR) this.enable(value);
    else this.settings.set(offset, value);
  }
}
