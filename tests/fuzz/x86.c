/* One x86-64 instruction. */
#include "symbols/x86.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	StX86Instruction instruction = st_x86_decode(st_bytes(data, size));
	g_assert_true(instruction.effect == ST_X86_OTHER ||
		      (instruction.size > 0 && instruction.size <= size));
	return 0;
}
