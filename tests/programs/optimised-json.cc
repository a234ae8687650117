// A real C++ program to measure: nlohmann's JSON library builds, writes and parses a document.
#include <cstdio>
#include <nlohmann/json.hpp>
#include <thread>

int main(int argc, char **argv)
{
	// Strings are harder to read safely once a program has had threads.
	if (getenv("WITH_THREAD"))
		std::thread([] {}).join();
	size_t total = 0;
	for (int round = argc > 1 ? atoi(argv[1]) : 1; round > 0; round--) {
		nlohmann::json rows;
		for (int i = 0; i < 100; i++)
			rows.push_back({{"id", i},
					{"name", "row " + std::to_string(i * round)},
					{"weights", {i * 0.5, 1.25, nullptr}}});
		total += nlohmann::json::parse(rows.dump()).dump(1).size();
	}
	printf("%zu\n", total);
}
