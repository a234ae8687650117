/*
 * The bt2_stacktrace provider. Each field costs the traced program time, so only the events of
 * coroutines have `stack`. LTTng includes this file several times.
 */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bt2_stacktrace
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "hooks/lttng/provider.h"

#if !defined(ST_HOOKS_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define ST_HOOKS_PROVIDER_H

#include <lttng/tracepoint.h>
#include <stdint.h>

/* clang-format off */
#define ADDRESS(name) lttng_ust_field_integer_hex(uintptr_t, name, name)

LTTNG_UST_TRACEPOINT_EVENT(bt2_stacktrace, entry,
	LTTNG_UST_TP_ARGS(uintptr_t, addr, uintptr_t, frame_address, uintptr_t, call_site,
			  uintptr_t, hook_site),
	LTTNG_UST_TP_FIELDS(ADDRESS(addr) ADDRESS(frame_address) ADDRESS(call_site) ADDRESS(hook_site)))

LTTNG_UST_TRACEPOINT_EVENT(bt2_stacktrace, exit,
	LTTNG_UST_TP_ARGS(uintptr_t, addr, uintptr_t, frame_address),
	LTTNG_UST_TP_FIELDS(ADDRESS(addr) ADDRESS(frame_address)))

LTTNG_UST_TRACEPOINT_EVENT(bt2_stacktrace, coroutine_entry,
	LTTNG_UST_TP_ARGS(uintptr_t, addr, uintptr_t, frame_address, uintptr_t, call_site,
			  uintptr_t, hook_site, uintptr_t, stack),
	LTTNG_UST_TP_FIELDS(ADDRESS(addr) ADDRESS(frame_address) ADDRESS(call_site) ADDRESS(hook_site)
			    ADDRESS(stack)))

LTTNG_UST_TRACEPOINT_EVENT(bt2_stacktrace, coroutine_exit,
	LTTNG_UST_TP_ARGS(uintptr_t, addr, uintptr_t, frame_address, uintptr_t, stack),
	LTTNG_UST_TP_FIELDS(ADDRESS(addr) ADDRESS(frame_address) ADDRESS(stack)))

/* Execution goes on in `stack`; if known, at `hook_site`, with `frame_address` as stack pointer. */
LTTNG_UST_TRACEPOINT_EVENT(bt2_stacktrace, jump,
	LTTNG_UST_TP_ARGS(uintptr_t, frame_address, uintptr_t, hook_site, uintptr_t, stack),
	LTTNG_UST_TP_FIELDS(ADDRESS(frame_address) ADDRESS(hook_site) ADDRESS(stack)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
