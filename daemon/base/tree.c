/* A treap: a binary search tree by key, in which each node's weight is also greater than its children's. */
#include "base/tree.h"

/* Hashes the node's address. A single multiplication would keep the regular spacing of heap addresses, so the
 * bits are mixed twice. */
static uint64_t weight(const TreeNode *node) {
    uint64_t bits = (uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15);

    return (bits ^ (bits >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static TreeNode **branch_towards(const Tree *tree, TreeNode *from, const TreeNode *node) {
    return tree->compare(node, from) < 0 ? &from->left : &from->right;
}

void tree_insert(Tree *tree, TreeNode *node) {
    TreeNode **place = &tree->root;

    while (*place && weight(*place) > weight(node))
        place = branch_towards(tree, *place, node);

    /* Split the subtree that the new node displaces into its left and right subtrees. */
    TreeNode **lesser = &node->left, **greater = &node->right;
    for (TreeNode *rest = *place; rest;) {
        if (tree->compare(rest, node) < 0) {
            *lesser = rest;
            lesser = &rest->right;
            rest = rest->right;
        } else {
            *greater = rest;
            greater = &rest->left;
            rest = rest->left;
        }
    }
    *lesser = *greater = nullptr;
    *place = node;
    tree->size++;
}

void tree_remove(Tree *tree, TreeNode *node) {
    TreeNode **place = &tree->root;

    while (*place != node)
        place = branch_towards(tree, *place, node);

    /* Merge the node's two subtrees into the place that it leaves. */
    TreeNode *lesser = node->left, *greater = node->right;
    while (lesser && greater) {
        if (weight(lesser) > weight(greater)) {
            *place = lesser;
            place = &lesser->right;
            lesser = lesser->right;
        } else {
            *place = greater;
            place = &greater->left;
            greater = greater->left;
        }
    }
    *place = lesser ? lesser : greater;
    tree->size--;
}

TreeNode *tree_first(const Tree *tree) {
    TreeNode *node = tree->root;

    while (node && node->left)
        node = node->left;
    return node;
}

TreeNode *tree_last(const Tree *tree) {
    TreeNode *node = tree->root;

    while (node && node->right)
        node = node->right;
    return node;
}

static TreeNode *search(const Tree *tree, const TreeNode *probe, bool accept_equal) {
    TreeNode *best = nullptr;

    for (TreeNode *node = tree->root; node;) {
        int order = tree->compare(node, probe);
        if (order == 0 && accept_equal)
            return node;
        if (order > 0)
            best = node;
        node = order > 0 ? node->left : node->right;
    }
    return best;
}

TreeNode *tree_from(const Tree *tree, const TreeNode *probe) {
    return search(tree, probe, true);
}

TreeNode *tree_after(const Tree *tree, const TreeNode *probe) {
    return search(tree, probe, false);
}
