/* Links and unlinks the nodes of an intrusive list. */
#include "base/list.h"

void list_append(List *list, ListNode *node) {
    *node = (ListNode){};
    list_splice(list, &(List){.first = node, .last = node, .size = 1});
}

void list_remove(List *list, ListNode *node) {
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    *node = (ListNode){};
    list->size--;
}

ListNode *list_pop(List *list) {
    ListNode *node = list->first;

    if (node)
        list_remove(list, node);
    return node;
}

void list_splice(List *list, List *from) {
    if (!from->first)
        return;
    from->first->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = from->first;
    list->last = from->last;
    list->size += from->size;
    *from = (List){};
}
