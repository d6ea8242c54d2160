version: 3
metadata:
  name: pagination
  description: Pages keep to their size, and together hold each item once.
  tags: [state]
  parameters:
    paginate_tool: { default: "", description: The tool that lists a page at a time. }
    items_path:
      default: structuredContent.items
      description: Where a result has its items, if the reply's main list is not it.
    next_cursor_path:
      default: structuredContent.next
      description: Where a result has the next cursor, if it has none of the usual names.

x-views: &views
  items: ['$.response.{{items_path}}', $.list]
  next:
    - '$.response.{{next_cursor_path}}'
    - $.data['nextCursor','next_cursor','nextPageToken','next_page_token','nextToken','next_token','next']
    - $.data['meta','pagination','paging','pageInfo','response_metadata']['nextCursor','next_cursor','endCursor']
x-limit: &limit
  name_words: '^(limit|page size|per page|first|max (results|items))$'
  type: [integer, number]
x-cursor: &cursor
  name_words: '^((next|page|start) )?cursor$|^after$|^((next )?page|next|continuation) token$'
x-page: &page
  call: lister
  input: working
  when: ok
  assume: [&has_items { kind: is_type, path: $.items, type: array }]
  otherwise: no list was found in the reply; set the parameter `items_path`
x-first-page: &first_page
  <<: *page
  with: { limit: 2 }
  bind: first
  assume:
    - *has_items
    - { kind: matches_schema, path: $.next, schema: { type: [string, integer], pattern: '^([^h/]|h[^t]|h$)' } }
  otherwise: the first page named no next one; the server needs more items, or set `next_cursor_path`
x-whole: &whole { <<: *page, with: { limit: 6 }, bind: whole }
x-whole-again: &whole_again
  <<: *whole
  bind: again
  assume: [{ kind: equals, lhs: $.items, rhs: $.steps.whole.items }]
  otherwise: the list changes by itself

for_each_tool:
  - name: pagination.page_keeps_to_limit.{{tool_name}}
    description: A page has no more items than were asked for.
    views: *views
    where:
      name: '{{paginate_tool}}'
      any: [{ role: list }, { takes: { cursor: *cursor } }]
      takes: { limit: *limit }
      description: lists items up to a limit
    apply:
      input: working
      generate: { limit: { type: enum, values: [1, 2, 3, 5] } }
      when: ok
      assume: [*has_items]
      otherwise: no list was found in the reply; set the parameter `items_path`
      assert:
        - { kind: length_at_most, path: $.items, value: $.takes.limit.value }
      test_fixtures:
        - { name: full, input: { limit: 2 }, response: '{"books": [1, 2]}', expect: pass }
        - { name: one too many, input: { limit: 2 }, response: '{"books": [1, 2, 3]}', expect: fail }

sequences:
  - name: pagination.cursors_lead_on.{{tool_name}}
    description: Following the cursors for up to 20 pages never shows an id or a cursor again.
    views: *views
    tools:
      lister: { name: '{{paginate_tool}}', takes: { cursor: *cursor }, description: takes a cursor }
    steps:
      - { <<: *first_page, with: {} }
      - <<: *page
        with: { cursor: "{{previous.next}}" }
        times: 20
        bind: rest
        assume:
          - &not_wrapped_round
            # Some servers end with the cursor 0, which is also where they begin.
            kind: not
            assertion: { kind: exists, path: "$.steps.rest[?@.next == 0 || @.next == '0']" }
        otherwise: the server ends its list with the cursor 0
        assert:
          - { kind: unique, path: ["$.steps.first.items[*].id", "$.steps.rest[*].items[*].id"] }
          - { kind: unique, path: [$.steps.first.next, "$.steps.rest[?@.items[0] && @.next].next"] }
    test_fixtures:
      - name: two pages
        responses: ['{"items": [{"id": 1}], "next": "b"}', '{"items": [{"id": 2}], "next": null}']
        expect: pass
      - name: an overlap
        responses: ['{"items": [{"id": 1}], "next": "b"}', '{"items": [{"id": 1}, {"id": 2}]}']
        expect: fail
      - name: a cursor that stands still
        responses: ['{"items": [1], "next": "b"}', '{"items": [1], "next": "b"}']
        expect: fail

  - name: pagination.cursor_pages_add_up.{{tool_name}}
    description: Three pages of two hold the same items as one page of six.
    views: *views
    tools:
      lister:
        name: '{{paginate_tool}}'
        takes: { cursor: *cursor, limit: *limit }
        description: takes a cursor and a limit
    steps:
      - *whole
      - *whole_again
      - *first_page
      - <<: *page
        with: { limit: 2, cursor: "{{previous.next}}" }
        times: 2
        bind: rest
        assume: [*not_wrapped_round]
        otherwise: the server ends its list with the cursor 0
        assert:
          - kind: any_of
            message: items are lost, repeated or moved between pages
            assert:
              - { kind: starts_with, lhs: &pages { all: ["$.steps.first.items[*]", "$.steps.rest[*].items[*]"] }, rhs: $.steps.whole.items }
              # A page may be shorter than its limit, as long as a cursor leads on.
              - kind: all_of
                assert:
                  - { kind: exists, path: $.next }
                  - { kind: starts_with, lhs: $.steps.whole.items, rhs: *pages }
    test_fixtures:
      - name: the same items
        responses: ["[1, 2, 3]", "[1, 2, 3]", '{"items": [1, 2], "next": "c"}', '{"items": [3]}']
        expect: pass
      - name: one is lost between pages
        responses: ["[1, 2, 3, 4]", "[1, 2, 3, 4]", '{"items": [1, 2], "next": "c"}', '{"items": [4]}']
        expect: fail

  - name: pagination.offset_pages_add_up.{{tool_name}}
    description: The page at offset 2 goes on where a page of two ends.
    views: *views
    tools:
      lister:
        name: '{{paginate_tool}}'
        takes:
          # An offset that counts from 1 says so.
          offset: { name_words: '^(offset|skip)$', type: [integer, number], description_matches: '^[^1]*$' }
          limit: *limit
        description: takes an offset and a limit
    steps:
      - { <<: *whole, with: { limit: 4, offset: 0 } }
      - { <<: *whole_again, with: { limit: 4, offset: 0 } }
      - <<: *page
        with: { limit: 2, offset: 0 }
        bind: first
        assume: [{ kind: length_eq, path: $.items, value: 2 }]
        otherwise: the first page is not full
      - <<: *page
        with: { limit: 2, offset: 2 }
        assert:
          - { kind: starts_with, lhs: { all: ["$.steps.first.items[*]", "$.items[*]"] }, rhs: $.steps.whole.items }
    test_fixtures:
      - { name: the same items, responses: ["[1, 2, 3]", "[1, 2, 3]", "[1, 2]", "[3]"], expect: pass }
      - { name: the offset is ignored, responses: ["[1, 2, 3]", "[1, 2, 3]", "[1, 2]", "[1, 2]"], expect: fail }
