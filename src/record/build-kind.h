/* Which hooks a compiler has put in a program, and what to tell a user whose program has none. */
#pragma once

#include "symbols/image.h"

#define ST_OPTIMISED_BUILDS \
	"gcc and `pkg-config --cflags --libs bt2-stacktrace-hooks`, or with clang and " \
	"`-fxray-instrument -fxray-instruction-threshold=1 -fnoxray-link-deps`"
#define ST_HOW_TO_BUILD \
	"build it with " ST_OPTIMISED_BUILDS ", or with -finstrument-functions; or record it as " \
	"it is, with --sample or --emulate"

/* Flags, since a program's parts can be built in different ways. */
typedef enum {
	ST_BUILD_INSTRUMENTED = 1 << 0, /* -finstrument-functions */
	ST_BUILD_CALLS = 1 << 1,	/* gcc's entry and return calls. */
	ST_BUILD_XRAY = 1 << 2,
	ST_BUILD_GPROF = 1 << 3,	  /* -pg, which marks no returns. */
	ST_BUILD_SELF_CONTAINED = 1 << 4, /* It is static, and has the direct hooks linked in. */
	ST_BUILD_OPTIMISED = ST_BUILD_CALLS | ST_BUILD_XRAY,
} StBuildKinds;

StBuildKinds st_build_kinds_of_binary(StImage *binary);
/* Of an executable and of the libraries that it starts with. */
StBuildKinds st_build_kinds_of_program(StImage *executable);
/* For one with no hooks that starts others, as `env` or `sh` do: of those that `argv` names. */
StBuildKinds st_build_kinds_of_command(StImage *executable, char **argv);

/*
 * Why a recorder that takes the kinds `usable` will see no call of the program `name`. NULL if it
 * will, or if the program may only be there to start another, as a shell is.
 */
char *st_build_explain_mismatch(StImage *executable, const char *name, StBuildKinds usable);
