#include "read/intel-pt/recording.h"

#include <inttypes.h>

/* For libipt's mappings of code and its caches of blocks. */
#define SECTION_CACHE_BYTES (UINT64_C(1) << 30)

StPtRecording *st_pt_recording_new(const StPtMachine *machine, GError **error G_GNUC_UNUSED)
{
	StPtRecording *recording = g_new0(StPtRecording, 1);
	struct pt_config *config = &recording->config;
	pt_config_init(config);
	config->cpu =
		(struct pt_cpu){pcv_intel, machine->family, machine->model, machine->stepping};
	/* This erratum stops all decoding, and its workaround does no harm elsewhere. */
	if (pt_cpu_errata(&config->errata, &config->cpu) < 0)
		config->errata = (struct pt_errata){.bdm70 = 1};
	config->mtc_freq = machine->mtc_period;
	config->nom_freq = machine->nominal_ratio;
	config->cpuid_0x15_ebx = machine->tsc_ctc_numerator;
	config->cpuid_0x15_eax = machine->tsc_ctc_denominator;
	config->flags.variant.block.end_on_call = config->flags.variant.block.end_on_jump = 1;

	recording->sections = pt_iscache_alloc(NULL);
	pt_iscache_set_limit(recording->sections, SECTION_CACHE_BYTES);
	recording->missing = st_missing_code_new();
	return recording;
}

void st_pt_recording_report(const StPtRecording *recording, const char *name, StNotes *notes,
			    const char *remedy)
{
	st_missing_code_report(recording->missing, notes, remedy);
	if (recording->errors)
		st_notes_add(notes,
			     "%s: %" PRIu64
			     " Intel PT decoding error%s: the trace is damaged, or the "
			     "code that ran differs from the files",
			     name, recording->errors, recording->errors == 1 ? "" : "s");
	if (recording->lacks_time)
		st_notes_add(notes,
			     "%s: some of the trace has no TSC packets, so its times stand still",
			     name);
}

void st_pt_recording_put_lacks(const StPtRecording *recording, const char *name,
			       StCollector *collector, int64_t time_ns)
{
	if (recording->lacks_start)
		st_record_incomplete(collector, time_ns,
				     "the start of %s is missing: a ring buffer overwrote it",
				     name);
	if (recording->cut_streams)
		st_record_incomplete(collector, time_ns,
				     "%s ends while tracing is on; it may be cut short", name);
}

bool st_pt_recording_has_trace(const StPtRecording *recording)
{
	return recording->has_trace;
}

void st_pt_recording_free(StPtRecording *recording)
{
	st_missing_code_free(recording->missing);
	pt_iscache_free(recording->sections);
	g_free(recording);
}
