/*
 * The switch for XRay's sleds under --functions. A selected function may call any other, so all
 * sleds must be on while a selected call is open, in any thread. At other times they only cost.
 *
 * Each outermost selected call holds the switch on. Turning it takes time too, so it goes off only
 * once a thread has made `patience` idle calls, outside the selection, which cost about as much.
 * A function that runs rarely thus costs only while it runs, and a frequent one leaves all on.
 */
#pragma once

#include <stdatomic.h>

#include "hooks/direct/process.h"

#define ST_SWITCH_OFF (1u << 31)

typedef struct {
	/* It is called locked. NULL while there is no switch; then calls do not hold it. */
	void (*turn)(bool is_on);
	uint32_t patience;
	_Atomic uint32_t holders; /* With ST_SWITCH_OFF. */
} StSwitch;

extern ST_HIDDEN StSwitch st_switch;

static inline void st_switch_release(void)
{
	st_switch.holders--;
}

/* Fails if the switch is off. */
static inline bool st_switch_try_hold(void)
{
	if (!(st_switch.holders++ & ST_SWITCH_OFF))
		return true;
	st_switch_release();
	return false;
}

void st_switch_hold(void);
/* Does nothing while it is held. */
void st_switch_turn_off(void);
