// The board's behaviour, as in docs/reference/protocol.md. These calls must not interrupt one another.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_SLEEP_US 1000 // between calls of board_wake, however long the tick

void board_boot(bool after_watchdog);
void board_receive(uint8_t byte);
void board_wake(void);
