#include "safety.h"

enum fault gate_open(struct gate *gate, const struct limits *limits, uint32_t rested_ms) {
    if (limits->tick_us < MIN_TICK_US || limits->tick_us > MAX_TICK_US || limits->max_amplitude > INT16_MAX ||
        limits->bucket_ticks == 0)
        return FAULT_BAD_ARM;
    uint64_t kept = rested_ms < limits->polarise_rest_ms ? gate->polarise_heat : 0;
    *gate = (struct gate){.limits = *limits, .asked = {.present = true}, .polarise_heat = kept};
    return FAULT_NONE;
}

static int32_t magnitude(int32_t value) { return value < 0 ? -value : value; }

static int32_t clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

static void add_heat(struct gate *gate, uint32_t square) {
    gate->heat += square;
    gate->buckets[gate->bucket] += square;
    if (++gate->ticks_in_bucket < gate->limits.bucket_ticks)
        return;
    gate->ticks_in_bucket = 0;
    if (++gate->bucket == HEAT_BUCKETS)
        gate->bucket = 0;
    gate->heat -= gate->buckets[gate->bucket];
    gate->buckets[gate->bucket] = 0;
}

enum fault gate_pass(struct gate *gate, struct command command) {
    const struct limits *limits = &gate->limits;
    if (!command.present)
        command = (struct command){0};

    int32_t output = 0;
    if (command.code != 0) {
        if (magnitude(command.code) > limits->max_amplitude)
            return FAULT_AMPLITUDE;
        // The host answers for the step between its own commands. It cannot know of a gap, so that step is clamped.
        if (gate->asked.present && magnitude(command.code - gate->asked.code) > limits->max_step)
            return FAULT_STEP;
        output = clamp(command.code, gate->output - limits->max_step, gate->output + limits->max_step);
    }

    uint32_t square = (uint32_t)(output * output);
    if (square > limits->heat_budget - gate->heat)
        return FAULT_HEAT;

    if (command.polarise) {
        if (gate->polarise_heat + POLARISE_TICK_HEAT > (uint64_t)limits->max_polarise_ticks * POLARISE_TICK_HEAT ||
            ++gate->polarised_ticks * limits->tick_us > MAX_POLARISE_US)
            return FAULT_POLARISE;
        gate->polarise_heat += POLARISE_TICK_HEAT;
    } else {
        gate->polarised_ticks = 0;
        gate->polarise_heat -=
            gate->polarise_heat < limits->polarise_cooling ? gate->polarise_heat : limits->polarise_cooling;
    }

    add_heat(gate, square);
    gate->asked = command;
    gate->output = (int16_t)output;
    gate->fate = !command.present ? FATE_MISSED : output == command.code ? FATE_APPLIED : FATE_CLAMPED;
    return FAULT_NONE;
}
