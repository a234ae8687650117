#include "hooks/qemu/api.h"

#include <dlfcn.h>

#include "base/error.h"

/* From this version on, QEMU copies an instruction's bytes instead of lending them. */
#define FIRST_COPYING_API 3

typedef struct {
	void *handle;
	const char *name, *feature;
} RegisterDescription;

/* QEMU reads this before it calls us, and refuses a version that it no longer serves. */
ST_QEMU_EXPORT int qemu_plugin_version;

static const void *(*lend_bytes)(const StQemuInstruction *);
static size_t (*copy_bytes)(const StQemuInstruction *, void *, size_t);
static GArray *(*list_registers)(void);
static int (*read_register)(void *, GByteArray *);

/* Version 2 removed this function, and its QEMUs no longer serve version 1. */
__attribute__((constructor)) static void choose_version(void)
{
	qemu_plugin_version = dlsym(RTLD_DEFAULT, "qemu_plugin_n_vcpus") ? 1 : 2;
}

bool st_qemu_accept(const StQemuInfo *info, GError **error)
{
	if (info->api < ST_QEMU_FIRST_API || info->api > ST_QEMU_LAST_API)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "its plugin API is version %d, and only %d to %d are known",
			       info->api, ST_QEMU_FIRST_API, ST_QEMU_LAST_API);
	void *get_bytes = dlsym(RTLD_DEFAULT, "qemu_plugin_insn_data");
	if (info->api >= FIRST_COPYING_API)
		copy_bytes = get_bytes;
	else
		lend_bytes = get_bytes;
	list_registers = dlsym(RTLD_DEFAULT, "qemu_plugin_get_registers");
	read_register = dlsym(RTLD_DEFAULT, "qemu_plugin_read_register");
	return true;
}

void st_qemu_copy_bytes(const StQemuInstruction *instruction, uint8_t *bytes, size_t size)
{
	if (copy_bytes)
		copy_bytes(instruction, bytes, size);
	else if (size)
		memcpy(bytes, lend_bytes(instruction), size);
}

bool st_qemu_has_registers(void)
{
	return list_registers && read_register;
}

/* Returns false if the CPU has no such register. A handle may be NULL. */
static bool find_register(StQemuRegister *reg)
{
	g_autoptr(GArray) all = list_registers();
	for (size_t i = 0; i < all->len; i++) {
		const RegisterDescription *one =
			(void *)(all->data + i * g_array_get_element_size(all));
		if (g_str_equal(one->name, reg->name)) {
			reg->handle = one->handle;
			reg->value = g_byte_array_new();
			return true;
		}
	}
	reg->name = NULL;
	return false;
}

uint64_t st_qemu_read_register(StQemuRegister *reg)
{
	if (!reg->value && (!reg->name || !find_register(reg)))
		return 0;
	uint64_t value = 0;
	g_byte_array_set_size(reg->value, 0);
	if (read_register(reg->handle, reg->value) > 0)
		memcpy(&value, reg->value->data, MIN(reg->value->len, sizeof value));
	return value;
}
