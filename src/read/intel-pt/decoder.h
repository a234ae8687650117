/*
 * Turns Intel PT packets into branch records, through libipt's block decoder. The caller makes one
 * StPtRecording for the input, and one decoder for each stream (a thread's or a CPU's trace), which
 * it steps until that ends. Where decoding fails, the decoder puts a gap and goes on at the next
 * synchronisation packet (PSB).
 */
#pragma once

#include "read/images.h"

/* What libipt must be told of the traced machine. Zero is unknown. */
typedef struct {
	uint16_t family;
	uint8_t model, stepping;
	uint8_t mtc_period;
	uint8_t nominal_ratio;
	uint32_t tsc_ctc_numerator, tsc_ctc_denominator;
} StPtMachine;

/* What the streams of one recording share. */
typedef struct StPtRecording StPtRecording;

StPtRecording *st_pt_recording_new(const StPtMachine *machine, GError **error);
/* `remedy` is for code that no mapping explains. */
void st_pt_recording_report(const StPtRecording *recording, const char *name, StNotes *notes,
			    const char *remedy);
/* Once all streams have ended: says whether any of them lacked its start or its end. */
void st_pt_recording_put_lacks(const StPtRecording *recording, const char *name,
			       StCollector *collector, int64_t time_ns);
/* Whether any stream had a packet to synchronise at. */
bool st_pt_recording_has_trace(const StPtRecording *recording);
void st_pt_recording_free(StPtRecording *recording);

/* Where a stream's bytes come from, and whose they are. Embed it as the first member. */
typedef struct StPtStream StPtStream;
struct StPtStream {
	/* Copies the next bytes: under `size` only where a run of unbroken trace ends. */
	size_t (*read)(StPtStream *stream, void *bytes, size_t size);
	/* Moves on to the next run and says why trace is missing before it; NULL at the end. */
	const char *(*next_run)(StPtStream *stream);
	/* If this is NULL, time is the count of instructions. */
	int64_t (*time_of)(StPtStream *stream, uint64_t tsc);
	/* Updates the fields below, when another thread may be running. May be NULL. */
	void (*follow)(StPtStream *stream);
	/* The kernel is traced too. If false, threads change only while tracing is off. */
	bool traces_switches;
	/* A run may begin with a copy of the end of the last. */
	bool runs_overlap;

	int64_t pid, tid, cpu;
	StSpace *space;
	StImages *images; /* Or NULL. */
};

typedef struct StPtDecoder StPtDecoder;

/* Both arguments outlive the decoder. */
StPtDecoder *st_pt_decoder_new(StPtRecording *recording, StPtStream *stream);
void st_pt_decoder_free(StPtDecoder *decoder);

/* Decodes a little, and no further once time passes `until_ns`. Returns false at the end. */
bool st_pt_decoder_step(StPtDecoder *decoder, int64_t until_ns, StCollector *collector);
/* The time of the record that it would put next. */
int64_t st_pt_decoder_time(const StPtDecoder *decoder);
