/*
 * The inside of StPtRecording, for the files of this folder alone: libipt's set-up, and what went
 * wrong in any stream.
 */
#pragma once

#include <intel-pt.h>

#include "read/intel-pt/decoder.h"
#include "read/missing-code.h"

struct StPtRecording {
	struct pt_config config;
	struct pt_image_section_cache *sections;
	StMissingCode *missing;
	int64_t instructions;
	uint64_t errors, cut_streams;
	bool has_trace, lacks_time, lacks_start;
};
