#include "fuzz.h"

extern const StReaderClass st_folded_reader;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_reader(&st_folded_reader, NULL, data, size);
}
