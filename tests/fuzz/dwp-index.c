/* A unit's id, then the index of a DWARF package. */
#include "symbols/dwp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StBytes bytes = st_bytes(data, size);
	uint64_t id = st_bytes_u64(&bytes);
	StDwpSlice slices[ST_DWP_PARTS];
	st_dwp_find(bytes, id, slices);
	return 0;
}
