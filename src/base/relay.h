/*
 * Passes buffers from one thread to another, in order, round a fixed ring. The giver fills a buffer
 * and passes it on; the taker uses it and gives it back. Each sleeps only when it has nothing to
 * do, and is woken when half the ring awaits it, since a wake-up costs as much as a buffer's work.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ST_RELAY_BUFFERS 16

/* It hands out the places of buffers, from 0 to ST_RELAY_BUFFERS - 1. Its owner keeps those. */
typedef struct StRelay StRelay;

/* Starts a thread, with all signals blocked, that runs `work` as the giver or as the taker.
   NULL if the system allows no further thread. */
StRelay *st_relay_new(void (*work)(StRelay *relay, void *data), void *data);
/* Closes the relay, and waits for that thread to end. */
void st_relay_free(StRelay *relay);
/* Either side says that it has no more to give, or wants no more. */
void st_relay_close(StRelay *relay);

/* The giver's: the next buffer to fill, or -1 once the relay is closed. */
int st_relay_to_fill(StRelay *relay);
void st_relay_pass(StRelay *relay);
/* Returns once the taker has given back every buffer. It then sleeps until the next is passed. */
void st_relay_drain(StRelay *relay);

/* The taker's: the next buffer to use, or -1 once the relay is closed and has none left. */
int st_relay_to_use(StRelay *relay);
void st_relay_give_back(StRelay *relay);
