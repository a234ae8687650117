#include "record/emulate-command.h"

#include <gelf.h>

#include "base/text.h"

#define CONSOLE_ID "stacktrace-console"

typedef struct {
	const char *name; /* As QEMU calls it. */
	int machine, narrow_machine;
	const char *system_package;
} Architecture;

static const Architecture architectures[] = {
	{"x86_64", EM_X86_64, EM_386, "qemu-system-x86"},
	{"aarch64", EM_AARCH64, EM_AARCH64, "qemu-system-arm"},
};

static int machine_of(StImage *image)
{
	GElf_Ehdr header;
	return gelf_getehdr(st_image_borrow_elf(image), &header) ? header.e_machine : EM_NONE;
}

/* The architecture that a QEMU's file name speaks of; or NULL. */
static const Architecture *find_by_name(const char *emulator)
{
	for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
		if (strstr(st_text_basename(emulator), architectures[i].name))
			return &architectures[i];
	return NULL;
}

/* The program's dynamic loader; NULL if it is static. */
static char *read_loader(StImage *executable)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(st_image_borrow_elf(executable), i, &header); i++) {
		size_t size;
		const uint8_t *text = st_image_borrow_code(executable, header.p_vaddr, &size);
		if (header.p_type == PT_INTERP && text)
			return g_strndup((const char *)text, MIN(size, header.p_filesz));
	}
	return NULL;
}

static bool has_file(const char *root, const char *path)
{
	g_autofree char *whole = g_build_filename(root, path, NULL);
	return g_file_test(whole, G_FILE_TEST_EXISTS);
}

static void add(StEmulator *emulator, const char *word)
{
	g_ptr_array_add(emulator->argv, g_strdup(word));
}

/* With no root given, the last resort is where Debian's cross compilers keep their libraries. */
static bool add_root(StEmulator *emulator, const StCapture *capture,
		     const Architecture *architecture, GError **error)
{
	g_autofree char *loader = read_loader(capture->executable);
	g_autofree char *cross = g_strdup_printf("/usr/%s-linux-gnu", architecture->name);
	const char *root = st_params_string(capture->params, "target-prefix");
	if (!root)
		root = g_environ_getenv(capture->environment, "QEMU_LD_PREFIX");
	if (loader && !has_file("/", loader) && !has_file(root ? root : cross, loader))
		return st_fail(error, ST_ERROR_IO,
			       "%s needs %s, which is not in %s: give the root directory of its "
			       "libraries with --target-prefix",
			       capture->program, loader, root ? root : "this system");
	if (!root && loader && !has_file("/", loader))
		root = cross;
	if (root) {
		add(emulator, "-L");
		g_ptr_array_add(emulator->argv, g_canonicalize_filename(root, NULL));
	}
	return true;
}

static bool wrap_program(StEmulator *emulator, const StCapture *capture, GError **error)
{
	if (!capture->program_path)
		return st_fail(error, ST_ERROR_IO, "%s is not found, or is not executable",
			       capture->program);
	if (!capture->executable)
		return st_fail(error, ST_ERROR_FORMAT,
			       "%s is not an ELF program; to trace a script, name its interpreter "
			       "before it",
			       capture->program);
	const Architecture *architecture = NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(architectures); i++)
		if (architectures[i].machine == machine_of(capture->executable))
			architecture = &architectures[i];
	if (!architecture)
		return st_fail(error, ST_ERROR_UNSUPPORTED,
			       "%s is for neither x86-64 nor AArch64, which --emulate can trace",
			       capture->program);

	g_ptr_array_add(emulator->argv, g_strconcat("qemu-", architecture->name, NULL));
	if (!add_root(emulator, capture, architecture, error))
		return false;
	add(emulator, "-0");
	add(emulator, capture->program);
	add(emulator, "--");
	add(emulator, capture->program_path);
	return true;
}

bool st_emulator_init(StEmulator *emulator, const StCapture *capture, GError **error)
{
	const char *name = st_text_basename(capture->program);
	*emulator = (StEmulator){g_ptr_array_new_with_free_func(g_free),
				 g_str_has_prefix(name, "qemu-system-")};
	emulator->is_named =
		emulator->is_system || (g_str_has_prefix(name, "qemu-") && find_by_name(name));
	if (emulator->is_named)
		add(emulator, capture->program);
	else if (!wrap_program(emulator, capture, error))
		return false;
	for (char **word = capture->argv + 1; *word; word++)
		add(emulator, *word);

	const char *qemu = emulator->argv->pdata[0], *package = "qemu-user";
	if (emulator->is_system)
		package = find_by_name(qemu) ? find_by_name(qemu)->system_package : "qemu-system";
	g_autofree char *path = g_find_program_in_path(qemu);
	return path || st_fail(error, ST_ERROR_UNSUPPORTED,
			       "%s is not found: install QEMU (on Debian, %s)", qemu, package);
}

void st_emulator_clear(StEmulator *emulator)
{
	g_clear_pointer(&emulator->argv, g_ptr_array_unref);
}

static bool is_guest_elf_file(const char *path, const Architecture *architecture)
{
	if (!architecture || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	g_autoptr(StImage) image =
		st_image_open(&(StImageSearch){NULL, (const char *[]){NULL}}, path, NULL, NULL);
	size_t size;
	return image && st_image_borrow_code(image, st_image_code_base(image), &size) &&
	       (machine_of(image) == architecture->machine ||
		machine_of(image) == architecture->narrow_machine);
}

/* A file is a whole word, as after -kernel, or a part of one: "loader,file=a.elf". */
GStrv st_emulator_list_elf_files(const StEmulator *emulator)
{
	const Architecture *architecture = find_by_name(emulator->argv->pdata[0]);
	g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
	for (size_t i = 1; i < emulator->argv->len; i++) {
		const char *word = emulator->argv->pdata[i];
		if (is_guest_elf_file(word, architecture)) {
			g_strv_builder_add(paths, word);
			continue;
		}
		g_auto(GStrv) parts = g_strsplit(word, ",", -1);
		for (char **part = parts; *part; part++) {
			const char *path = *part + (g_str_has_prefix(*part, "file=") ? 5 : 0);
			if (is_guest_elf_file(path, architecture))
				g_strv_builder_add(paths, path);
		}
	}
	return g_strv_builder_end(paths);
}

/* The index of an option's first use from `first` on, or 0. QEMU takes one dash or two. */
static size_t find_option(const StEmulator *emulator, const char *name, size_t first)
{
	for (size_t i = first; i < emulator->argv->len; i++) {
		const char *word = emulator->argv->pdata[i];
		if (*word == '-' && g_str_equal(word + 1 + (word[1] == '-'), name))
			return i;
	}
	return 0;
}

/* Where the first serial port goes, spelt out if it is the one that -nographic implies. */
static char **find_serial(StEmulator *emulator)
{
	size_t index = find_option(emulator, "serial", 1);
	if (!index && find_option(emulator, "nographic", 1) &&
	    !find_option(emulator, "nodefaults", 1)) {
		bool has_monitor = find_option(emulator, "monitor", 1) ||
				   find_option(emulator, "mon", 1) ||
				   find_option(emulator, "qmp", 1);
		index = emulator->argv->len;
		add(emulator, "-serial");
		add(emulator, has_monitor ? "stdio" : "mon:stdio");
	}
	return index && index + 1 < emulator->argv->len ? (char **)&emulator->argv->pdata[index + 1]
							: NULL;
}

/* Returns the log of the user's character device `id`, giving it one if it has none. */
static char *log_device(StEmulator *emulator, const char *id, const char *spare_path)
{
	g_autofree char *identity = g_strconcat("id=", id, NULL);
	for (size_t i = 0;
	     (i = find_option(emulator, "chardev", i + 1)) && i + 1 < emulator->argv->len;) {
		char **device = (char **)&emulator->argv->pdata[i + 1];
		g_auto(GStrv) properties = g_strsplit(*device, ",", -1);
		if (!g_strv_contains((const char *const *)properties, identity))
			continue;
		for (char **property = properties; *property; property++)
			if (g_str_has_prefix(*property, "logfile="))
				return g_strdup(*property + strlen("logfile="));
		GString *logged = g_string_new(*device);
		st_emulator_add_property(logged, "logfile", spare_path);
		g_free(*device);
		*device = g_string_free(logged, FALSE);
		return g_strdup(spare_path);
	}
	return NULL;
}

char *st_emulator_copy_console(StEmulator *emulator, const char *spare_path)
{
	char **serial = find_serial(emulator);
	if (!serial)
		return NULL;
	if (g_str_has_prefix(*serial, "chardev:"))
		return log_device(emulator, *serial + strlen("chardev:"), spare_path);

	/* The short forms take no log, so they become the devices that they stand for. */
	bool has_monitor = g_str_has_prefix(*serial, "mon:");
	const char *form = *serial + (has_monitor ? strlen("mon:") : 0);
	bool is_file = g_str_has_prefix(form, "file:");
	if (!is_file &&
	    !g_strv_contains((const char *[]){"stdio", "pty", "null", "vc", NULL}, form))
		return NULL;
	g_autoptr(GString) device = g_string_new(is_file ? "file" : form);
	st_emulator_add_property(device, "id", CONSOLE_ID);
	if (is_file)
		st_emulator_add_property(device, "path", form + strlen("file:"));
	if (has_monitor)
		g_string_append(device,
				g_str_equal(form, "stdio") ? ",mux=on,signal=off" : ",mux=on");
	g_free(*serial);
	*serial = g_strdup("chardev:" CONSOLE_ID);
	add(emulator, "-chardev");
	add(emulator, device->str);
	if (has_monitor) {
		add(emulator, "-mon");
		add(emulator, CONSOLE_ID);
	}
	return log_device(emulator, CONSOLE_ID, spare_path);
}

void st_emulator_add_property(GString *option, const char *name, const char *value)
{
	g_autoptr(GString) escaped = g_string_new(value);
	g_string_replace(escaped, ",", ",,", 0);
	g_string_append_printf(option, "%s%s=%s", option->len ? "," : "", name, escaped->str);
}

GStrv st_emulator_command(const StEmulator *emulator, const char *plugin_option)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_strv_builder_add(words, emulator->argv->pdata[0]);
	g_strv_builder_add(words, "-plugin");
	g_strv_builder_add(words, plugin_option);
	for (size_t i = 1; i < emulator->argv->len; i++)
		g_strv_builder_add(words, emulator->argv->pdata[i]);
	return g_strv_builder_end(words);
}
