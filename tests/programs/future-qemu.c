/* Loads a plugin as a much later QEMU would: `future-qemu -plugin file=PATH,...`. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct info {
	const char *target;
	int lowest_api, api;
	bool is_system;
};

int main(int argc, char **argv)
{
	void *plugin = argc > 2 ? dlopen(strtok(argv[2] + strlen("file="), ","), RTLD_NOW) : NULL;
	int (*install)(uint64_t, const struct info *, int, char **) =
		plugin ? dlsym(plugin, "qemu_plugin_install") : NULL;
	return install ? install(1, &(struct info){"x86_64", 2, 99, false}, 0, NULL) : 2;
}
