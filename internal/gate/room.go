package gate

import apivalidation "k8s.io/apimachinery/pkg/api/validation"

// annotationRoom returns how many more bytes of annotations the API server would take.
func annotationRoom(annotations map[string]string) int {
	room := apivalidation.TotalAnnotationSizeLimitB
	for key, value := range annotations {
		room -= len(key) + len(value)
	}
	return room
}
