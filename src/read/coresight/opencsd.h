/*
 * A thin wrapper round OpenCSD's decode tree, which decodes one stream of bytes. What it decodes
 * goes to the flow of the unit that wrote it. In a build without OpenCSD, st_tree_new() fails and
 * says what to install.
 */
#pragma once

#include "read/coresight/flow.h"

typedef enum {
	ST_FRAMING_NONE,    /* One unit's own bytes. */
	ST_FRAMING_MEMORY,  /* 16-byte frames, as an ETB, ETF or ETR stores them. */
	ST_FRAMING_PORT,    /* Frames between synchronisation packets, from a TPIU. */
	ST_FRAMING_DSTREAM, /* The same, in a DSTREAM probe's blocks; the caller cuts footers. */
} StFraming;

typedef struct StTree StTree;

/* A unit's flow joins `group` when the unit is first heard of. Without frames, one unit. */
StTree *st_tree_new(StFlowGroup *group, StFraming framing, const StUnit *units, size_t n_units,
		    GError **error);
void st_tree_free(StTree *tree);

/*
 * Decodes up to the next timestamp at most, and takes from `bytes` what it used. Returns false
 * when there is nothing left to do with them; a part of a frame stays in `bytes`.
 */
bool st_tree_decode(StTree *tree, StBytes *bytes);
/* What follows does not continue what came before. */
void st_tree_restart(StTree *tree);
/* Between restarts: the first timestamp in `bytes`, which touches no flow and reads no code. */
bool st_tree_find_timestamp(StTree *tree, StBytes bytes, uint64_t *ticks);
