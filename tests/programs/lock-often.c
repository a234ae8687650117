/* lock-often N: a second thread takes a free mutex N times. */
#include <pthread.h>
#include <stdlib.h>

static void *lock_often(void *count)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	for (long i = atol(count); i > 0; i--) {
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	return argc != 2 || pthread_create(&thread, NULL, lock_often, argv[1]) ||
	       pthread_join(thread, NULL);
}
