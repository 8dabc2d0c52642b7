package quicamqp

import "golang.org/x/sys/windows"

var routeErrors = []error{windows.WSAENETUNREACH, windows.WSAEHOSTUNREACH, windows.WSAENETDOWN, windows.WSAEADDRNOTAVAIL, windows.WSAENOBUFS}
