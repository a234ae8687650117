/*
 * The canonical frame address (CFA) of the function that called a hook: its caller's stack pointer.
 * The stack pointer at the hook would not do, since a large frame reaches below the dead frames
 * that a jump left. The unwinder is asked once for each hook site, and its answer kept as a rule.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

typedef struct {
	uintptr_t function;
	uintptr_t call_site; /* The function's return address, and the hook's. */
	uintptr_t hook_site;
	uintptr_t sp, fp; /* The function's, at the hook. */
} StHookCall;

/* A macro, because the builtins must be in the hook itself. */
#define ST_HOOK_CALL(function, call_site) \
	((StHookCall){(uintptr_t)(function), (uintptr_t)(call_site), \
		      (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
		      *(uintptr_t *)__builtin_frame_address(0)})

/* A rule is one word, so that threads and signal handlers need no lock. */
#define ST_RULE_BITS 18
#define ST_RULE_PROBES 4
#define ST_RULE_FROM_FP 1
#define ST_RULE_DISTANCE_MASK 0xffffc
#define ST_RULE_TAG_MASK (~(uint64_t)0xfffff)

extern __attribute__((visibility(
	"hidden"))) _Atomic uint64_t st_frame_rules[(1 << ST_RULE_BITS) + ST_RULE_PROBES];

uintptr_t st_frame_learn(const StHookCall *call);

/* The function is part of it, in case dlclose() gives the site to other code. */
static inline uint64_t st_frame_hash(const StHookCall *call)
{
	return ((uint64_t)call->hook_site + ((uint64_t)call->function << 24)) * 0x9e3779b97f4a7c15;
}

/* 0 if no rule is known. */
static inline uintptr_t st_frame_by_rule(const StHookCall *call)
{
	/* The exit hook was tail-called: the frame is gone, and the hook's has taken its place. */
	if (call->hook_site == call->call_site)
		return call->sp;

	uint64_t hash = st_frame_hash(call);
	const _Atomic uint64_t *slot = &st_frame_rules[hash >> (64 - ST_RULE_BITS)];
	for (int i = 0; i < ST_RULE_PROBES; i++) {
		uint64_t rule = atomic_load_explicit(slot + i, memory_order_relaxed);
		if ((rule ^ hash << 12) & ST_RULE_TAG_MASK)
			continue;
		uintptr_t address = (rule & ST_RULE_FROM_FP ? call->fp : call->sp) +
				    (rule & ST_RULE_DISTANCE_MASK);
#ifdef __x86_64__
		/* A frame that is realigned at run time follows no such rule. */
		if (((const uintptr_t *)address)[-1] != call->call_site)
			break;
#endif
		return address;
	}
	return 0;
}

static inline uintptr_t st_frame_address(const StHookCall *call)
{
	uintptr_t address = st_frame_by_rule(call);
	return address ? address : st_frame_learn(call);
}
