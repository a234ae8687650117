/* In place of the decoder, in a build without libipt. No recording exists, so nothing else runs. */
#include "read/intel-pt/decoder.h"

#if !ST_WITH_LIBIPT
StPtRecording *st_pt_recording_new(const StPtMachine *machine G_GNUC_UNUSED, GError **error)
{
	st_fail(error, ST_ERROR_UNSUPPORTED,
		"this build cannot decode Intel PT: install libipt (Debian: libipt-dev) and build "
		"with -DST_WITH_LIBIPT=ON");
	return NULL;
}

void st_pt_recording_report(const StPtRecording *recording G_GNUC_UNUSED,
			    const char *name G_GNUC_UNUSED, StNotes *notes G_GNUC_UNUSED,
			    const char *remedy G_GNUC_UNUSED)
{
}

void st_pt_recording_put_lacks(const StPtRecording *recording G_GNUC_UNUSED,
			       const char *name G_GNUC_UNUSED, StCollector *collector G_GNUC_UNUSED,
			       int64_t time_ns G_GNUC_UNUSED)
{
}

bool st_pt_recording_has_trace(const StPtRecording *recording G_GNUC_UNUSED)
{
	return false;
}

void st_pt_recording_free(StPtRecording *recording G_GNUC_UNUSED)
{
}

StPtDecoder *st_pt_decoder_new(StPtRecording *recording G_GNUC_UNUSED,
			       StPtStream *stream G_GNUC_UNUSED)
{
	return NULL;
}

void st_pt_decoder_free(StPtDecoder *decoder G_GNUC_UNUSED)
{
}

bool st_pt_decoder_step(StPtDecoder *decoder G_GNUC_UNUSED, int64_t until_ns G_GNUC_UNUSED,
			StCollector *collector G_GNUC_UNUSED)
{
	return false;
}

int64_t st_pt_decoder_time(const StPtDecoder *decoder G_GNUC_UNUSED)
{
	return 0;
}
#endif
