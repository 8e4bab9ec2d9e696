// Framing: COBS and CRC-32, as in docs/reference/protocol.md.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_BODY_BYTES 111 // a full DRIVE, with its CRC
#define FRAME_UNFINISHED 0
#define FRAME_DAMAGED (-1)

struct decoder {
    uint32_t size, left_in_run, crc;
    bool started;
    uint8_t body[MAX_BODY_BYTES];
};

void frame_init(void);
// Once a sound frame ends, the size of its type and fields, which are in `body` until the next call.
// The work is spread over the bytes, so that the last one costs no more than the others.
int32_t frame_take(struct decoder *decoder, uint8_t byte);
// Frames in place the type and fields that lie from `frame + 1` up to `end`, and returns the size: 6 bytes more.
uint32_t frame_close(uint8_t *frame, uint8_t *end);

static inline uint16_t get16(const uint8_t *at) { return (uint16_t)(at[0] | at[1] << 8); }
static inline uint32_t get32(const uint8_t *at) { return get16(at) | (uint32_t)get16(at + 2) << 16; }

static inline uint8_t *put8(uint8_t *at, uint32_t value) {
    *at = (uint8_t)value;
    return at + 1;
}
static inline uint8_t *put16(uint8_t *at, uint32_t value) { return put8(put8(at, value), value >> 8); }
static inline uint8_t *put32(uint8_t *at, uint32_t value) { return put16(put16(at, value), value >> 16); }
