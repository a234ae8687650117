#include "hooks/direct/switch.h"

StSwitch st_switch = {.holders = ST_SWITCH_OFF};

/* The flag is set for all of both turns, so a child that is forked in one makes the next whole. */
void st_switch_hold(void)
{
	if (!(st_switch.holders++ & ST_SWITCH_OFF))
		return;
	ST_LOCKED;
	if (st_switch.holders & ST_SWITCH_OFF) {
		st_switch.turn(true);
		st_switch.holders &= ~ST_SWITCH_OFF;
	}
}

void st_switch_turn_off(void)
{
	if (st_switch.holders)
		return;
	ST_LOCKED;
	if (atomic_compare_exchange_strong(&st_switch.holders, &(uint32_t){0}, ST_SWITCH_OFF))
		st_switch.turn(false);
}
