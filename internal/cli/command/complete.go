package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// completionTimeout keeps an unreachable cluster from freezing the shell.
const completionTimeout = 5 * time.Second

// CompleteFlag sets how a flag's value is completed.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// First completes only a command's first argument.
func First(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, prefix)
	}
}

// CompleteNodes offers the nodes that are not named yet.
func (e *Env) CompleteNodes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return e.complete(cmd, corev1.SchemeGroupVersion.WithResource("nodes"), "", args, prefix)
}

// CompleteRules offers rules.
func (e *Env) CompleteRules(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return e.complete(cmd, v1alpha1.GroupVersion.WithResource(v1alpha1.Resource), "", nil, prefix)
}

// CompletePods offers the pods of the current namespace.
func (e *Env) CompletePods(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	namespace, _, err := e.Connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return e.complete(cmd, corev1.SchemeGroupVersion.WithResource("pods"), namespace, nil, prefix)
}

// complete offers nothing on an error: there is no place to show one.
func (e *Env) complete(
	cmd *cobra.Command, resource schema.GroupVersionResource, namespace string, taken []string, prefix string,
) ([]string, cobra.ShellCompDirective) {
	client, err := e.Connect()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names, _ := client.Names(ctx, resource, namespace)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, prefix) || slices.Contains(taken, name)
	}), cobra.ShellCompDirectiveNoFileComp
}
