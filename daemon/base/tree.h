/* An intrusive ordered set with logarithmic operations. It is a treap whose weights are hashes of the
 * nodes' addresses, so a member costs two pointers and nothing is allocated. */
#pragma once

#include "base/util.h"

typedef struct TreeNode {
    struct TreeNode *left, *right;
} TreeNode;

/* No two members may compare equal, and a member's key may not change. */
typedef int (*TreeCompare)(const TreeNode *a, const TreeNode *b);

typedef struct Tree {
    TreeCompare compare;
    TreeNode *root;
    size_t size;
} Tree;

void tree_insert(Tree *tree, TreeNode *node);
void tree_remove(Tree *tree, TreeNode *node);

TreeNode *tree_first(const Tree *tree);
TreeNode *tree_last(const Tree *tree);

/* tree_from() returns the least member that is not less than `probe`, and tree_after() the least member that
 * is greater than `probe`. Both return NULL if there is none. `probe` need not be a member. */
TreeNode *tree_from(const Tree *tree, const TreeNode *probe);
TreeNode *tree_after(const Tree *tree, const TreeNode *probe);
