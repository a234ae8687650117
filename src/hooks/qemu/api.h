/*
 * The part of QEMU's plugin interface that we use. Distributions ship no header for it, so it is
 * declared here. One shared object serves every version from ST_QEMU_FIRST_API to ST_QEMU_LAST_API,
 * and the functions at the end hide how they differ.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ST_QEMU_FIRST_API 1 /* QEMU 7.2 */
#define ST_QEMU_LAST_API 5  /* QEMU 10.2 */

#define ST_QEMU_EXPORT __attribute__((visibility("default")))

typedef uint64_t StQemuId;
typedef struct StQemuBlock StQemuBlock;
typedef struct StQemuInstruction StQemuInstruction;

typedef struct {
	const char *target;
	int lowest_api, api;
	bool is_system;
	int n_cpus, max_cpus; /* Only in system mode. */
} StQemuInfo;

enum { ST_QEMU_NO_REGISTERS, ST_QEMU_READS_REGISTERS };
enum { ST_QEMU_LOADS_AND_STORES = 3 };

typedef void StQemuOnRun(unsigned cpu, void *data);
typedef void StQemuOnAccess(unsigned cpu, uint32_t access, uint64_t address, void *data);
typedef void StQemuOnCpu(StQemuId id, unsigned cpu);
typedef void StQemuOnSyscall(StQemuId id, unsigned cpu, int64_t number, uint64_t a1, uint64_t a2,
			     uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7,
			     uint64_t a8);
typedef void StQemuOnResult(StQemuId id, unsigned cpu, int64_t number, int64_t result);

#pragma GCC visibility push(default)
int qemu_plugin_install(StQemuId id, const StQemuInfo *info, int argc, char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(StQemuId id, void (*on)(StQemuId, StQemuBlock *));
void qemu_plugin_register_vcpu_idle_cb(StQemuId id, StQemuOnCpu *on);
void qemu_plugin_register_vcpu_syscall_cb(StQemuId id, StQemuOnSyscall *on);
void qemu_plugin_register_vcpu_syscall_ret_cb(StQemuId id, StQemuOnResult *on);
void qemu_plugin_register_atexit_cb(StQemuId id, void (*on)(StQemuId, void *), void *data);
void qemu_plugin_register_vcpu_tb_exec_cb(StQemuBlock *block, StQemuOnRun *on, int flags,
					  void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(StQemuInstruction *instruction, StQemuOnRun *on,
					    int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(StQemuInstruction *instruction, StQemuOnAccess *on, int flags,
				      int accesses, void *data);

size_t qemu_plugin_tb_n_insns(const StQemuBlock *block);
StQemuInstruction *qemu_plugin_tb_get_insn(const StQemuBlock *block, size_t index);
size_t qemu_plugin_insn_size(const StQemuInstruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const StQemuInstruction *instruction);
void *qemu_plugin_insn_haddr(const StQemuInstruction *instruction);
bool qemu_plugin_mem_is_store(uint32_t access);
void *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
uint64_t qemu_plugin_hwaddr_phys_addr(const void *hwaddr);
/* In user mode, on a guest's thread. */
char *qemu_plugin_path_to_binary(void);
#pragma GCC visibility pop

/* Fails for a version that we do not know. Call it before the functions below. */
bool st_qemu_accept(const StQemuInfo *info, GError **error);
void st_qemu_copy_bytes(const StQemuInstruction *instruction, uint8_t *bytes, size_t size);

/* A register of one virtual CPU. Start with only `name` set. */
typedef struct {
	const char *name;
	void *handle;
	GByteArray *value;
} StQemuRegister;

bool st_qemu_has_registers(void);
/* Only in a callback that was registered with ST_QEMU_READS_REGISTERS. Returns 0 on failure. */
uint64_t st_qemu_read_register(StQemuRegister *reg);
