// Compares each line with a string and with a number.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
  char line[64];
  while (fgets(line, sizeof line, stdin)) {
    line[strcspn(line, "\n")] = 0;
    if (strcmp(line, "magic") == 0) printf("word ");
    if (atoi(line) == 90210) printf("number ");
    puts("read");
    fflush(stdout);
  }
}
