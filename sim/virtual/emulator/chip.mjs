// Starts an image on rp2040js, and checks what that lets pass although a real RP2040 would not.
const FLASH = 0x10000000;
const BOOT_COPY = 0x20041f00;
const RESET_BITS = { 0x40014: 5, 0x4001c: 8, 0x40028: 12, 0x4003c: 16, 0x40040: 17, 0x40054: 21, 0x40034: 22 };
const [SSI, RESETS, PSM, TIMER, WATCHDOG, UART0] = [0x18000, 0x4000c, 0x40010, 0x40054, 0x40058, 0x40034];
const ALL_BLOCKS = 0x1ffffff;

function loadUf2(image, flash, complain) {
  for (let at = 0; at < image.length; at += 512) {
    const word = (index) => image.readUInt32LE(at + 4 * index);
    const header = [0x0a324655, 0x9e5d5157, 0x2000, FLASH + at / 2, 256, at / 512, image.length / 512, 0xe48bff56];
    if (header.some((value, index) => word(index) !== value) || word(127) !== 0x0ab16f30)
      complain("the image is not an RP2040 UF2");
    flash.set(image.subarray(at + 32, at + 288), at / 2);
  }
}

function bootCrc(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  }
  return crc >>> 0;
}

function afterWrite(peripheral, listener) {
  const write = peripheral.writeUint32Atomic.bind(peripheral);
  peripheral.writeUint32Atomic = (offset, value, alias) => {
    write(offset, value, alias);
    listener(offset, value);
  };
}

function enforceResets(chip, complain) {
  const resets = chip.peripherals[RESETS];
  Object.assign(resets, { reset: ALL_BLOCKS, reset_done: 0 });
  afterWrite(resets, () => (resets.reset_done = ~resets.reset & ALL_BLOCKS));
  for (const [block, bit] of Object.entries(RESET_BITS))
    afterWrite(chip.peripherals[block], () => {
      if (resets.reset & (1 << bit)) complain(`block ${Number(block).toString(16)}000 was written while held in reset`);
    });
}

/** rp2040js fires an alarm up to a microsecond early. */
function makeAlarmExact(chip) {
  const timer = chip.peripherals[TIMER];
  afterWrite(timer, (offset, value) => {
    if (offset !== 0x10) return;
    const nowUs = Math.floor(chip.clock.nanos / 1000);
    timer.alarms[0].clockAlarm.schedule(Math.max(0, (nowUs + ((value - nowUs) >>> 0)) * 1000 - chip.clock.nanos));
  });
}

/** Once the watchdog is on, the firmware has set up all that it means to. */
function checkSetUp(chip, complain) {
  const flashSetUp = new Map();
  const ssi = chip.peripherals[SSI];
  ssi.writeUint32Atomic = (offset, value) => {
    if (offset !== 0x08 && flashSetUp.get(0x08) !== 0) complain("the flash interface was set up while enabled");
    flashSetUp.set(offset, value >>> 0);
  };
  let tick = 0;
  afterWrite(chip.peripherals[WATCHDOG], (offset, value) => {
    if (offset === 0x2c) tick = value;
    if (offset !== 0 || !(value & (1 << 30))) return;
    if (flashSetUp.get(0) !== 0x001f0300 || flashSetUp.get(0xf4) !== 0x03000218 || flashSetUp.get(0x08) !== 1)
      complain("the flash interface is not set up for reading");
    if (chip.clocks.sysFreq !== 125e6) complain(`the core runs at ${chip.clocks.sysFreq} Hz`);
    if (chip.clocks.refFreq !== 12e6 || tick !== 0x20c) complain("the timer does not count microseconds");
    if (chip.peripherals[PSM].readUint32(0x08) !== 0x1fffc) complain("the watchdog would not reset the pins");
  });
}

/** A chip as the boot ROM hands it to the image, with `newUart(chip)` as its UART0. */
export function boot(RP2040, image, newUart, complain) {
  const chip = new RP2040();
  const report = (name, message) => complain(`${name}: ${message}`);
  chip.logger = { debug() {}, info() {}, warn: report, error: report };
  chip.peripherals[UART0] = newUart(chip);
  loadUf2(image, chip.flash, complain);
  if (bootCrc(chip.flash.subarray(0, 252)) !== chip.flashView.getUint32(252, true))
    complain("the boot block's CRC is wrong");
  enforceResets(chip, complain);
  makeAlarmExact(chip);
  checkSetUp(chip, complain);
  chip.sram.set(chip.flash.subarray(0, 256), BOOT_COPY - 0x20000000);
  chip.core.SP = chip.core.PC = BOOT_COPY;
  return chip;
}

export function watchdogOf(chip) {
  return chip.peripherals[WATCHDOG];
}

/** Sends the core into an endless loop, deaf to interrupts. */
export function hang(chip) {
  chip.writeUint16(BOOT_COPY, 0xe7fe);
  Object.assign(chip.core, { PC: BOOT_COPY, PM: true, waiting: false });
}
