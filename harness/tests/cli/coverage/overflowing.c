// An MCP server just good enough to be fuzzed, which overflows a buffer for one kind of argument.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void copy_label(const char *text) {
  char *label = malloc(4);
  if (strncmp(text, "label:", 6) == 0) strcpy(label, text);
  free(label);
}

int main(void) {
  char *line = NULL;
  size_t capacity = 0;
  while (getline(&line, &capacity, stdin) > 0) {
    char *id = strstr(line, "\"id\":"), *text = strstr(line, "\"text\":\"");
    if (!id) continue;
    const char *reply = "\"error\":{\"code\":-32601,\"message\":\"unknown\"}";
    if (strstr(line, "\"initialize\"")) {
      reply = "\"result\":{\"protocolVersion\":\"2025-11-25\",\"capabilities\":{\"tools\":{}},"
              "\"serverInfo\":{\"name\":\"labels\",\"version\":\"1\"}}";
    } else if (strstr(line, "\"tools/list\"")) {
      reply = "\"result\":{\"tools\":[{\"name\":\"get_label\",\"inputSchema\":{\"type\":\"object\","
              "\"properties\":{\"text\":{\"type\":\"string\"}},\"required\":[\"text\"]}}]}";
    } else if (text) {
      copy_label(strsep(&(char *){text + 8}, "\""));
      reply = "\"result\":{\"content\":[]}";
    }
    printf("{\"jsonrpc\":\"2.0\",%.*s,%s}\n", (int)strcspn(id, ",}\n"), id, reply);
    fflush(stdout);
  }
  free(line);
}
