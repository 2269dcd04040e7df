/* An intrusive doubly linked list. A member embeds a ListNode, so the list allocates nothing and any member
 * can be removed in constant time. All zeros is an empty list. */
#pragma once

#include "base/util.h"

typedef struct ListNode {
    struct ListNode *previous, *next;
} ListNode;

typedef struct List {
    ListNode *first, *last;
    size_t size;
} List;

#define LIST_FIRST(list, Type, member) container_of_or_null((list)->first, Type, member)
#define LIST_LAST(list, Type, member) container_of_or_null((list)->last, Type, member)
#define LIST_POP(list, Type, member) container_of_or_null(list_pop(list), Type, member)

/* The body may remove `item`, and no other. */
#define LIST_FOR_EACH(Type, item, list, member)                                                              \
    for (Type *item = LIST_FIRST(list, Type, member), *item##_next = nullptr;                                \
         item && (item##_next = container_of_or_null(item->member.next, Type, member), true);                \
         item = item##_next)

void list_append(List *list, ListNode *node);
void list_remove(List *list, ListNode *node);
ListNode *list_pop(List *list);

/* Moves all of `from` to the end of `list`. */
void list_splice(List *list, List *from);
