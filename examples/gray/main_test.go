package main

func Example() {
	main()
	// Output:
	// Version 2 is up, and gets no ordinary call
	//   100  shop v1 > orders v1 > stock v1
	// A tester's calls are in the gray lane
	//   100  shop v2 > orders v1 > stock v2
	// A rule at the edge sends 10% there
	//    90  shop v1 > orders v1 > stock v1
	//    10  shop v2 > orders v1 > stock v2
	// A rule at the edge sends 50% there
	//    50  shop v1 > orders v1 > stock v1
	//    50  shop v2 > orders v1 > stock v2
	// A rule at the edge sends 100% there
	//   100  shop v2 > orders v1 > stock v2
	// Taking the rule away rolls back
	//   100  shop v1 > orders v1 > stock v1
}
