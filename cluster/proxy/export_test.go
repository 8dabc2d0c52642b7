package proxy

import "time"

const WaitingBytes, BulkBytes, PeerHeader, ViaHeader = waitingBytes, bulkBytes, peerHeader, viaHeader

var EncodePeer, ReadPeer, ErrFull = encodePeer, readPeer, errFull

func (p *Proxy) SetHold(d time.Duration)      { p.hold = d }
func (p *Proxy) SetLastWords(d time.Duration) { p.lastWords = d }
